package routepath

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"runtime"
	"sync"
	"weak"
)

const (
	// maxInstructions bounds one segment's program, and maxPathInstructions those of a
	// whole path. A character that is repeated {1,255} takes 510.
	maxInstructions     = 10_000 // +limit=regexp-segment-instructions
	maxPathInstructions = 50_000 // +limit=regexp-path-instructions
	// An expression may take maxShortSteps on a text of shortText bytes.
	shortText     = 64        // +limit=regexp-sample-bytes
	maxShortSteps = 1_000_000 // +limit=regexp-sample-steps
)

var errTooCostly = errors.New("has regular expressions that are too large, or too slow to match; lower their counts of repetitions, or write + in their place")

// An Expression is the compiled form of a segment that has parameters. It never
// changes, and all segments with the same text share one.
type Expression struct {
	// Bytes is about how much memory it holds.
	Bytes int
	// TakesSlash is false if it matches no text with a slash.
	TakesSlash bool

	regexp       *regexp.Regexp
	instructions int
	steps        stepTable
}

// Steps bounds the work of matching a text of so many bytes. A step takes some nanoseconds.
func (e *Expression) Steps(length int) int { return e.steps.at(length) }

// expressions maps a text to a weak.Pointer to its Expression.
var expressions sync.Map

func internExpression(text string) (*Expression, error) {
	if found, ok := expressions.Load(text); ok {
		if e := found.(weak.Pointer[Expression]).Value(); e != nil {
			return e, nil
		}
	}
	e, err := compileExpression(text)
	if err != nil {
		return nil, err
	}
	pointer := weak.Make(e)
	expressions.Store(text, pointer)
	runtime.AddCleanup(e, func(text string) { expressions.CompareAndDelete(text, pointer) }, text)
	return e, nil
}

// compileExpression estimates the cost by the syntax tree, in which repetitions are not yet written out.
func compileExpression(text string) (*Expression, error) {
	// With the anchor first, package regexp would also build a one-pass program, which copies
	// a character class for each repetition: 7 MiB for \pL{1,255}. The outer group prevents that.
	source := "(^" + text + "$)"
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("has a bad regular expression: %w", err)
	}
	e := &Expression{TakesSlash: takesSlash(tree), instructions: instructions(tree), steps: newStepTable(tree)}
	if e.instructions > maxInstructions || e.Steps(shortText) > maxShortSteps {
		return nil, errTooCostly
	}
	e.Bytes = programBytes(tree, e.instructions)
	e.regexp, err = regexp.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("has a bad regular expression: %w", err)
	}
	return e, nil
}
