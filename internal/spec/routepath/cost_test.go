package routepath

import (
	"fmt"
	"regexp/syntax"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"simmer.dev/simmer/api/v1alpha1"
)

const unicodeName = `[\p{L}\p{N}_-]{1,255}`

func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// params returns n parameters, each of which is format with its name.
func params(n int, format string) string {
	var path strings.Builder
	for i := range n {
		fmt.Fprintf(&path, format, fmt.Sprintf("%c%c", 'a'+i/26, 'a'+i%26))
	}
	return path.String()
}

func TestUnicodeNamesAreCheap(t *testing.T) {
	var pattern Pattern
	var err error
	// The suffix keeps the segments from sharing an expression.
	path := params(30, "/{%[1]s:"+unicodeName+"}%[1]s")
	if got := allocatedBy(func() { pattern, err = parse(path) }); err != nil || got > 30*512<<10 {
		t.Fatalf("parsing allocated %d KiB, with the error %v", got>>10, err)
	}
	segment := &pattern.Segments[0]
	if segment.Expr.Bytes > 64<<10 || segment.Expr.Steps(64<<10) > 2000 {
		t.Errorf("one is rated at %d bytes and %d steps", segment.Expr.Bytes, segment.Expr.Steps(64<<10))
	}
	for name, want := range map[string]bool{"Zoë_李-7": true, strings.Repeat("é", 255): true, strings.Repeat("é", 256): false, "a.b": false, "": false} {
		if values, ok := segment.Capture(nil, name+"aa"); ok != want || ok && values[0] != name {
			t.Errorf("%q gave %q, %t", name, values, ok)
		}
	}
	if again, _ := parse("/{other:" + unicodeName + "}aa"); again.Segments[0].Expr != segment.Expr {
		t.Error("two segments with one text do not share their expression")
	}
}

func TestCostlyPathsAreRefusedCheaply(t *testing.T) {
	for path, want := range map[string]string{
		"/{a:(" + strings.Repeat("x?", 400) + "){1000}}":         "too large",
		"/{a:" + strings.Repeat("(x*)", 200) + "}":               "too slow",
		params(40, "/{%s:.{1,1000}}"):                            "too large",
		"/{a:" + strings.Repeat(`\pL`, 300) + "}":                "Unicode classes",
		"/{a:(?i)[" + strings.Repeat("B-\U0001e942", 300) + "]}": "(?i)",
		"/{a:(?i)[" + strings.Repeat(`B-\x{1e942}`, 80) + "]}":   "(?i)",
		"/" + strings.Repeat("a", 1024):                          "at most 1024",
	} {
		var err error
		// The race detector empties regexp's pools at random, which adds a few MiB.
		if got := allocatedBy(func() { _, err = parse(path) }); err == nil || !strings.Contains(err.Error(), want) || got > 8<<20 {
			t.Errorf("%.40q allocated %d KiB, with the error %v; want one with %q", path, got>>10, err, want)
		}
	}
}

func TestLargeSpecIsRefused(t *testing.T) {
	spec := &v1alpha1.RouteSpec{Path: "/", Targets: []v1alpha1.RouteTarget{
		{Function: "f", Weight: 1, Headers: map[string]string{"X-A": strings.Repeat("a", maxSpecBytes)}},
	}}
	if _, errs := Compile(spec); len(errs) != 1 || !strings.Contains(errs[0].Error(), "32 KiB") {
		t.Errorf("got %.200v", errs)
	}
}

func drawExpression(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{"a", "aa", ".", "[ab]", `\b`, "(?:)"}).Draw(t, "leaf")
	}
	format := rapid.SampledFrom([]string{
		"%s%s", "(?:%s|%s)", "(%s)%s", "(?:%s)?%s", "(?:%s)*%s", "%s(?:%s)+", "(?:%s){2,5}%s", "%s(?:%s){3,}", "(?:%s){0,4}%s",
	}).Draw(t, "form")
	return fmt.Sprintf(format, drawExpression(t, depth-1), drawExpression(t, rapid.IntRange(0, depth-1).Draw(t, "depth")))
}

// worstSteps counts the pairs of an instruction and a position that a text which suits every instruction reaches.
func worstSteps(program *syntax.Prog, length int) int {
	seen := map[[2]int]bool{}
	var visit func(at uint32, position int)
	visit = func(at uint32, position int) {
		instruction := program.Inst[at]
		if position > length || seen[[2]int{int(at), position}] || instruction.Op == syntax.InstMatch || instruction.Op == syntax.InstFail {
			return
		}
		seen[[2]int{int(at), position}] = true
		switch instruction.Op {
		case syntax.InstAlt:
			visit(instruction.Arg, position)
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			position++
		}
		visit(instruction.Out, position)
	}
	visit(uint32(program.Start), 0)
	return len(seen)
}

func TestStepsCountBothBranchesOfAStarThatMayTakeNothing(t *testing.T) {
	tree, err := syntax.Parse(`(^\b*\b\b\b$)`, syntax.Perl)
	if err != nil {
		t.Fatal(err)
	}
	table := newStepTable(tree)
	program, _ := syntax.Compile(tree.Simplify())
	if got, worst := table.at(0), worstSteps(program, 0); got < worst {
		t.Errorf("it is rated at %d steps, and can take %d", got, worst)
	}
}

func TestStepsBoundWhatAProgramCanRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree, err := syntax.Parse("(^"+drawExpression(t, 3)+"$)", syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		table, length := newStepTable(tree), rapid.IntRange(0, 70).Draw(t, "length")
		program, _ := syntax.Compile(tree.Simplify())
		if got, worst := table.at(length), worstSteps(program, length); got < worst {
			t.Errorf("%s on %d characters is rated at %d steps, and can take %d", tree, length, got, worst)
		}
	})
}
