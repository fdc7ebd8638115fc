package triggerspec

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"simmer.dev/simmer/api/v1alpha1"
)

// A field that holds a Secret's or a ServiceAccount's name would otherwise lend the component's rights to anyone.
func TestEachRowMatchesItsFieldInTheAPI(t *testing.T) {
	var found []string
	for field := range reflect.TypeFor[v1alpha1.TriggerSpec]().Fields() {
		if field.Type.Kind() != reflect.Pointer || !strings.HasSuffix(field.Type.Elem().Name(), "Trigger") {
			continue
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		found = append(found, name)
		var spec v1alpha1.TriggerSpec
		reflect.ValueOf(&spec).Elem().FieldByIndex(field.Index).Set(reflect.New(field.Type.Elem()))
		kinds := KindsOf(&spec)
		if len(kinds) != 1 || kinds[0].Name != name {
			t.Errorf("spec.%s has the rows %v, want one of that name", name, kinds)
			continue
		}
		kind := kinds[0]
		if kind.Parsed == nil || kind.validate == nil || kind.summary == nil || kind.Budget.Max == 0 {
			t.Errorf("the row %s lacks Parsed, validate, summary or Budget", name)
		}
		for inner := range field.Type.Elem().Fields() {
			if (strings.HasSuffix(inner.Name, "URL") || inner.Name == "Brokers") && kind.servers == nil {
				t.Errorf("the row %s lacks servers, so no Policy would bound its %s", name, inner.Name)
			}
		}
		_, hasSecret := field.Type.Elem().FieldByName("SecretName")
		_, hasAccount := field.Type.Elem().FieldByName("ServiceAccountName")
		if hasSecret != (kind.Secret != nil) || hasAccount != (kind.ServiceAccount != nil) {
			t.Errorf("the row %s must have Secret and ServiceAccount exactly if its type has those names", name)
		}
	}
	if len(found) != len(Kinds) {
		t.Errorf("the API has the kinds %q, and the table %d rows", found, len(Kinds))
	}
}

func TestSummaryAndServers(t *testing.T) {
	for summary, tc := range map[string]struct {
		spec      v1alpha1.TriggerSpec
		addresses []string
	}{
		"":                           {},
		"schedule @daily":            {spec: v1alpha1.TriggerSpec{Schedule: &v1alpha1.ScheduleTrigger{Cron: "@daily"}}},
		"schedule @daily Asia/Tokyo": {spec: v1alpha1.TriggerSpec{Schedule: &v1alpha1.ScheduleTrigger{Cron: "@daily", TimeZone: "Asia/Tokyo"}}},
		"watch Pod":                  {spec: v1alpha1.TriggerSpec{Watch: &v1alpha1.WatchTrigger{Kind: "Pod"}}},
		"nats ORDERS": {
			v1alpha1.TriggerSpec{NATS: &v1alpha1.NATSTrigger{URL: "tls://a:4443, nats://[2001:db8::1],b,", Stream: "ORDERS"}},
			[]string{"a:4443", "[2001:db8::1]:4222", "b:4222"},
		},
	} {
		var addresses []string
		for _, server := range Servers(&tc.spec) {
			addresses = append(addresses, server.Address)
		}
		if got := Summary(&tc.spec); got != summary || !slices.Equal(addresses, tc.addresses) {
			t.Errorf("got %q and %q, want %q and %q", got, addresses, summary, tc.addresses)
		}
	}
}
