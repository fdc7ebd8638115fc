package docs

import (
	"fmt"
	"go/constant"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/internal/testutil/manualtest"
)

// A limit is written [VALUE](PACKAGE "CONSTANT"), or [VALUE](values.yaml "CHART.VALUE").
func TestLimitsAreThoseOfTheCode(t *testing.T) {
	page, count := manualtest.Read(t, "docs/limits.md"), 0
	for _, link := range page.Links {
		if link.Title == "" {
			continue
		}
		count++
		place, _ := resolve(t, page, link)
		var actual string
		if strings.HasSuffix(place, ".yaml") {
			actual = chartValue(t, place, link.Title)
		} else if found := constants(t, place)[link.Title]; found != nil {
			actual = fmt.Sprint(constant.Val(found.Val()))
		}
		if got, ok := settingAmount(actual); !ok || got != writtenAmount(t, link.Text) {
			t.Errorf("the manual says %s, but %s in %s is %q", link.Text, link.Title, place, actual)
		}
	}
	if count == 0 {
		t.Error("found no limit")
	}
}

func chartValue(t *testing.T, file, name string) string {
	t.Helper()
	var value any
	if err := yaml.Unmarshal([]byte(manualtest.ReadFile(t, file)), &value); err != nil {
		t.Fatal(err)
	}
	for key := range strings.SplitSeq(name, ".") {
		section, _ := value.(map[string]any)
		value = section[key]
	}
	return fmt.Sprint(value)
}

// settingAmount reads a number, a quantity or a duration, the last in nanoseconds.
func settingAmount(text string) (int64, bool) {
	if duration, err := time.ParseDuration(text); err == nil {
		return int64(duration), true
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity.Value(), err == nil
}

func writtenAmount(t *testing.T, text string) int64 {
	t.Helper()
	digits, unit, _ := strings.Cut(text, " ")
	number, err := strconv.ParseInt(strings.ReplaceAll(digits, ",", ""), 10, 64)
	scale, known := map[string]int64{
		"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
		"s": int64(time.Second), "min": int64(time.Minute), "h": int64(time.Hour), "days": int64(24 * time.Hour),
	}[unit]
	if err != nil || !known {
		t.Fatalf("%q is not a number and a known unit", text)
	}
	return number * scale
}
