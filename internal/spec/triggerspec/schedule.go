package triggerspec

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/schedule"
)

// maxTicksPerMinute is a namespace's quota, since each tick is a write to the API server.
const maxTicksPerMinute = 1200 // +limit=namespace-ticks-per-minute

var scheduleKind = &Kind{
	Name:     "schedule",
	IsSet:    func(s *v1alpha1.TriggerSpec) bool { return s.Schedule != nil },
	Parsed:   func(s *v1alpha1.TriggerSpec) []string { return []string{s.Schedule.Cron} },
	Budget:   Budget{Max: maxTicksPerMinute, Unit: "ticks in a minute", Remedy: "slow down, suspend or delete some schedules", Cost: ticksPerMinute},
	validate: validateSchedule,
	summary:  summarizeSchedule,
}

func validateSchedule(trigger *v1alpha1.TriggerSpec, at *field.Path) field.ErrorList {
	spec := trigger.Schedule
	errs := contentType(spec.ContentType, at.Child("contentType"))
	if _, err := schedule.Parse(spec.Cron, ""); err != nil {
		errs = append(errs, field.Invalid(at.Child("cron"), spec.Cron, err.Error()))
	}
	if _, err := schedule.Parse(spec.Cron, spec.TimeZone); errors.Is(err, schedule.ErrTimeZone) {
		errs = append(errs, field.Invalid(at.Child("timeZone"), spec.TimeZone, err.Error()))
	}
	return errs
}

func summarizeSchedule(spec *v1alpha1.TriggerSpec) string {
	if spec.Schedule.TimeZone == "" {
		return spec.Schedule.Cron
	}
	return spec.Schedule.Cron + " " + spec.Schedule.TimeZone
}

func ticksPerMinute(spec *v1alpha1.TriggerSpec) int {
	times, err := schedule.Parse(spec.Schedule.Cron, "")
	if err != nil {
		return 0
	}
	return times.PerMinute()
}
