package command_test

import (
	"testing"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

func TestFlagThatHoldsOneValueIsNotGivenTwo(t *testing.T) {
	f := commandtest.New(t)
	f.Write("util.py", "x = 1")
	for line, want := range map[string]string{
		commandtest.CreateHello + " --code util.py":                  `--code takes one value, but was given "hello.py" and "util.py"`,
		commandtest.CreateHello + " --route=/other":                  "--route takes one value",
		commandtest.CreateHello + " --timeout 1s --timeout 2s":       "--timeout takes one value",
		commandtest.CreateHello + " --single-use --single-use=false": "--single-use takes one value",
		"fn delete -l a=1 --selector b=2":                            "--selector takes one value",
		"trigger create t --schedule @daily --schedule x":            "--schedule takes one value",
	} {
		f.Run(clierr.ExitUsage, line).Says(want)
	}
	if commandtest.Stored[v1alpha1.Function](f, "hello") != nil {
		t.Error("a function was created")
	}

	f.Run(0, "-n alias "+commandtest.CreateHello+" -n team --env python --method GET --method PUT")
	if route := commandtest.Stored[v1alpha1.Route](f, "hello"); route == nil || len(route.Spec.Methods) != 2 {
		t.Errorf("got %+v, want a route with both methods in the later namespace", route)
	}
	f.Run(0, "env create py --image i --wait=false --requests cpu=1 --requests memory=1Gi")
}
