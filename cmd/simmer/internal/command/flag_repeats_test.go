package command

import (
	"testing"

	"simmer.dev/simmer/api/v1alpha1"
)

func TestFlagThatHoldsOneValueIsNotGivenTwo(t *testing.T) {
	f := newFixture(t)
	f.write("util.py", "x = 1")
	for line, want := range map[string]string{
		createHello + " --code util.py":                   `--code takes one value, but was given "hello.py" and "util.py"`,
		createHello + " --route=/other":                   "--route takes one value",
		createHello + " --timeout 1s --timeout 2s":        "--timeout takes one value",
		createHello + " --single-use --single-use=false":  "--single-use takes one value",
		"fn delete -l a=1 --selector b=2":                 "--selector takes one value",
		"trigger create t --schedule @daily --schedule x": "--schedule takes one value",
	} {
		f.run(exitUsage, line).says(want)
	}
	if stored[v1alpha1.Function](f, "hello") != nil {
		t.Error("a function was created")
	}

	f.run(0, "-n alias "+createHello+" -n team --env python --method GET --method PUT")
	if route := stored[v1alpha1.Route](f, "hello"); route == nil || len(route.Spec.Methods) != 2 {
		t.Errorf("got %+v, want a route with both methods in the later namespace", route)
	}
	f.run(0, "env create py --image i --wait=false --requests cpu=1 --requests memory=1Gi")
}
