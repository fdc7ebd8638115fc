package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func mustParse(t *testing.T, expression, zone string) Schedule {
	t.Helper()
	s, err := Parse(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTicks(t *testing.T) {
	for name, tc := range map[string]struct {
		expression, zone string
		// ticks are the start, and then each tick after the one before.
		ticks string
	}{
		"in UTC":       {"30 2 * * MON-FRI", "", "2027-01-01T02:30:00Z 2027-01-04T02:30:00Z 2027-01-05T02:30:00Z"},
		"with seconds": {"*/20 * * * * *", "", "2027-01-01T00:00:19.9Z 2027-01-01T00:00:20Z 2027-01-01T00:00:40Z"},
		"in a zone":    {"@daily", "Asia/Kathmandu", "2027-01-01T00:00:00Z 2027-01-02T00:00:00+05:45"},
		"a skipped time ticks as the clocks jump": {"30 2 * * *", "America/New_York",
			"2027-03-13T02:30:00-05:00 2027-03-14T03:00:00-04:00 2027-03-15T02:30:00-04:00"},
		"several skipped times tick once": {"0,30 2,3 * * *", "Europe/Paris",
			"2027-03-28T00:00:00+01:00 2027-03-28T03:00:00+02:00 2027-03-28T03:30:00+02:00"},
		"a repeated time ticks once": {"30 1 * * *", "America/New_York",
			"2027-11-06T01:30:00-04:00 2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		"nor again from within the repeat": {"30 1 * * *", "America/New_York", "2027-11-07T01:10:00-05:00 2027-11-08T01:30:00-05:00"},
		"the end of the repeat ticks":      {"0 2 * * *", "America/New_York", "2027-11-07T00:00:00-04:00 2027-11-07T02:00:00-05:00"},
		"hourly keeps its pace in autumn": {"30 * * * *", "Europe/Paris",
			"2027-10-31T01:30:00+02:00 2027-10-31T02:30:00+02:00 2027-10-31T02:30:00+01:00 2027-10-31T03:30:00+01:00"},
		"hourly keeps its pace in spring": {"30 * * * *", "Europe/Paris", "2027-03-28T01:30:00+01:00 2027-03-28T03:30:00+02:00"},
		"a skipped midnight":              {"@daily", "America/Havana", "2027-03-13T00:00:00-05:00 2027-03-14T01:00:00-04:00 2027-03-15T00:00:00-04:00"},
		"a jump of half an hour":          {"15 2 * * *", "Australia/Lord_Howe", "2027-10-02T02:15:00+10:30 2027-10-03T02:30:00+11:00"},
		"the end of a leap year": {"0 12 * * *", "Europe/Paris",
			"2040-12-30T12:00:00+01:00 2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		"a century with no leap day": {"0 0 29 2 *", "Europe/Paris", "2096-02-29T00:00:00+01:00 2104-02-29T00:00:00+01:00"},
	} {
		t.Run(name, func(t *testing.T) {
			s, ticks := mustParse(t, tc.expression, tc.zone), strings.Fields(tc.ticks)
			for i, want := range ticks[1:] {
				if got := s.Next(at(t, ticks[i])); !got.Equal(at(t, want)) {
					t.Errorf("after %s: got %s, want %s", ticks[i], got.In(s.zone).Format(time.RFC3339), want)
				}
			}
		})
	}
}

func TestDailyScheduleTicksOnceOnEachDayOfAYear(t *testing.T) {
	for _, zone := range []string{"Europe/London", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Chatham"} {
		for _, expression := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "59 2 * * *", "30 23 * * *"} {
			s := mustParse(t, expression, zone)
			tick := time.Date(2027, 12, 31, 23, 59, 59, 0, s.zone)
			for day := 1; day <= 366; day++ {
				tick = s.Next(tick)
				if tick.In(s.zone).YearDay() != day {
					t.Fatalf("%q in %s: tick %d is at %s", expression, zone, day, tick.In(s.zone))
				}
			}
		}
	}
}

func TestIntervalsDoNotDependOnWhenTheyAreAskedFor(t *testing.T) {
	s := mustParse(t, "@every 90s", "").From(at(t, "2027-01-01T00:00:07Z"))
	for after, want := range map[string]string{
		"2027-01-01T00:00:00Z": "2027-01-01T00:01:37Z",
		"2027-01-01T00:01:36Z": "2027-01-01T00:01:37Z",
		"2027-01-01T00:01:37Z": "2027-01-01T00:03:07Z",
	} {
		if got := s.Next(at(t, after)); !got.Equal(at(t, want)) {
			t.Errorf("after %s: got %s, want %s", after, got, want)
		}
	}
}

func TestLastTicks(t *testing.T) {
	s, now := mustParse(t, "*/2 * * * * *", ""), at(t, "2027-01-01T00:00:10Z")
	ago := func(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }
	if diff := cmp.Diff([]time.Time{ago(4), ago(2), now}, s.Last(3, now.AddDate(-20, 0, 0), now)); diff != "" {
		t.Errorf("of twenty years (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]time.Time{ago(2), now}, s.Last(3, ago(2), now)); diff != "" {
		t.Errorf("of two ticks (-want +got):\n%s", diff)
	}
}

func TestBadSchedulesAreRefused(t *testing.T) {
	for _, tc := range []struct{ expression, zone, want string }{
		{"* * *", "", "5 to 6 fields"},
		{"61 * * * *", "", "above maximum"},
		{", * * * *", "", "no value"},
		{"0 0 30 2 *", "", "never comes"},
		{"TZ=UTC", "", "set timeZone"},
		{"@every 1500ms", "", "whole number"},
		{"@every -1s", "", "whole number"},
		{"@daily", "Mars/Olympus", "name of a time zone"},
		{"@daily", "Local", "name of a time zone"},
	} {
		if _, err := Parse(tc.expression, tc.zone); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q in %q: got %v, want an error with %q", tc.expression, tc.zone, err, tc.want)
		}
	}
}

func TestTicksInTheBusiestMinute(t *testing.T) {
	for expression, want := range map[string]int{
		"* * * * * *": 60, "*/15 0 3 * * *": 4, "* * * * *": 1, "@daily": 1, "@every 1s": 60, "@every 7s": 9, "@every 1m": 1, "@every 1h": 1,
	} {
		if times, err := Parse(expression, ""); err != nil || times.PerMinute() != want {
			t.Errorf("%s: got %d and %v, want %d", expression, times.PerMinute(), err, want)
		}
	}
}
