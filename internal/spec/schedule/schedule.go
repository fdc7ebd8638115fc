// Package schedule works out when a cron expression ticks in a time zone.
package schedule

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"time"
	_ "time/tzdata" // Simmer's image has no zone files.

	"github.com/robfig/cron/v3"
)

// ErrTimeZone marks an error that is about the time zone, and not the expression.
var ErrTimeZone = errors.New("must be the name of a time zone, such as Europe/Paris")

const (
	everyHour   = 1<<24 - 1
	everySecond = 1<<60 - 1
)

var parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// A Schedule is a series of ticks, each on a whole second.
type Schedule struct {
	// Either every is set, and ticks are that far apart from origin on,
	every  time.Duration
	origin time.Time
	// or fields is, and it matches what a clock in zone shows.
	fields *cron.SpecSchedule
	zone   *time.Location
}

// Parse reads an expression of five fields, six with seconds first, or a
// descriptor such as @daily or @every 90s. An empty zone is UTC.
func Parse(expression, timeZone string) (Schedule, error) {
	zone, err := time.LoadLocation(timeZone)
	if err != nil || zone == time.Local {
		return Schedule{}, ErrTimeZone
	}
	expression = strings.TrimSpace(expression)
	if strings.Contains(expression, "TZ=") {
		return Schedule{}, errors.New("must not name a time zone; set timeZone instead")
	}
	// The parser would round an interval without saying so.
	if interval, ok := strings.CutPrefix(expression, "@every "); ok {
		every, err := time.ParseDuration(strings.TrimSpace(interval))
		if err != nil || every < time.Second || every%time.Second != 0 {
			return Schedule{}, errors.New("@every needs a whole number of seconds, such as 90s or 1h30m")
		}
		return Schedule{every: every, origin: time.Unix(0, 0)}, nil
	}
	parsed, err := parser.Parse(expression)
	if err != nil {
		return Schedule{}, fmt.Errorf(`must be like "30 2 * * MON-FRI", @daily or "@every 90s": %w`, err)
	}
	fields, ok := parsed.(*cron.SpecSchedule)
	// The parser takes "," for a field with no values, which it would search for years.
	if !ok || min(fields.Second, fields.Minute, fields.Hour, fields.Dom, fields.Month, fields.Dow) == 0 {
		return Schedule{}, errors.New("has a field with no value")
	}
	fields.Location = time.UTC
	if fields.Next(time.Unix(0, 0)).IsZero() {
		return Schedule{}, errors.New("names a date that never comes")
	}
	return Schedule{fields: fields, zone: zone}, nil
}

// From returns the schedule with the intervals of @every counted from origin.
func (s Schedule) From(origin time.Time) Schedule {
	s.origin = origin.Truncate(time.Second)
	return s
}

// PerMinute returns how many ticks the schedule's busiest minute has.
func (s Schedule) PerMinute() int {
	if s.every > 0 {
		return int((time.Minute-1)/s.every) + 1
	}
	return bits.OnesCount64(s.fields.Second & everySecond)
}

// Next returns the first tick after a time, in UTC.
//
// When the clocks change, a schedule that runs in every hour keeps its pace. One
// that names hours runs each of its times once: a time that is skipped ticks as
// the clocks jump, and one that is repeated ticks the first time round.
func (s Schedule) Next(after time.Time) time.Time {
	after = after.Truncate(time.Second)
	if s.every > 0 {
		return s.origin.Add(max(after.Sub(s.origin), 0).Truncate(s.every)).Add(s.every).UTC()
	}
	namesHours := s.fields.Hour&everyHour != everyHour
	// Each turn searches a period in which the zone has one offset.
	for at := after; ; {
		start, end := at.In(s.zone).ZoneBounds()
		if !end.IsZero() && !end.After(at) {
			end = at.Add(24 * time.Hour) // ZoneBounds can end a leap year a day early.
		}
		offset := s.offset(at)
		if namesHours && !start.IsZero() {
			before := start.Add(-time.Second)
			if repeatedUntil := before.Add(s.offset(before) - offset); repeatedUntil.After(after) {
				after = repeatedUntil
			}
		}
		match := s.fields.Next(after.Add(offset).UTC())
		if match.IsZero() {
			// The search covers five years, and 29 February can be eight away.
			after = after.AddDate(4, 0, 0)
			at = after
			continue
		}
		tick := match.Add(-offset)
		if end.IsZero() || tick.Before(end) {
			return tick
		}
		if namesHours && tick.Before(end.Add(s.offset(end)-offset)) {
			return end.UTC()
		}
		at, after = end, end.Add(-time.Second)
	}
}

func (s Schedule) offset(at time.Time) time.Duration {
	_, seconds := at.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Last returns the last n of the ticks from first to now, both included, oldest
// first. It does not visit those before them, of which there may be millions.
func (s Schedule) Last(n int, first, now time.Time) []time.Time {
	for window := time.Second; ; window *= 2 {
		whole := window > now.Sub(first)/2
		after := now.Add(-window)
		if whole {
			after = first.Add(-time.Second)
		}
		var ticks []time.Time
		for tick := s.Next(after); !tick.After(now); tick = s.Next(tick) {
			ticks = append(ticks, tick)
		}
		if whole || len(ticks) >= n {
			return ticks[max(0, len(ticks)-n):]
		}
	}
}
