package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"simmer.dev/simmer/runtimes"
)

// Choice is a flag that takes one of a few words.
type Choice[T ~string] struct {
	Value   *T
	Allowed []T
}

// AddChoice adds a flag that takes, and is completed with, one of the allowed words.
func AddChoice[T ~string](cmd *cobra.Command, value *T, name, shorthand, usage string, allowed ...T) {
	c := Choice[T]{value, allowed}
	cmd.Flags().VarP(c, name, shorthand, usage)
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.words(), cobra.ShellCompDirectiveNoFileComp)))
}

func (c Choice[T]) String() string { return string(*c.Value) }

// Type names the value in help.
func (c Choice[T]) Type() string { return strings.Join(c.words(), "|") }

// Set parses the value.
func (c Choice[T]) Set(word string) error {
	if !slices.Contains(c.Allowed, T(word)) {
		return fmt.Errorf("must be one of %s", strings.Join(c.words(), ", "))
	}
	*c.Value = T(word)
	return nil
}

func (c Choice[T]) words() []string {
	words := make([]string, len(c.Allowed))
	for i, word := range c.Allowed {
		words[i] = string(word)
	}
	return words
}

// OptionalDuration is a flag whose field stays nil unless it is given.
type OptionalDuration struct{ Field **metav1.Duration }

// Type names the value in help.
func (OptionalDuration) Type() string { return "duration" }

func (d OptionalDuration) String() string {
	if *d.Field == nil {
		return ""
	}
	return (*d.Field).Duration.String()
}

// Set parses the value.
func (d OptionalDuration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if err != nil || value < time.Millisecond {
		return errors.New("must be a duration of at least 1ms, such as 30s or 5m")
	}
	*d.Field = &metav1.Duration{Duration: value}
	return nil
}

// Positive is a flag for a count whose zero means the default.
type Positive struct{ Field *int32 }

// Type names the value in help.
func (Positive) Type() string     { return "int" }
func (p Positive) String() string { return strconv.Itoa(int(*p.Field)) }

// Set parses the value.
func (p Positive) Set(text string) error {
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil || value < 1 {
		return errors.New("must be a whole number of at least 1")
	}
	*p.Field = int32(value)
	return nil
}

// labelSelector is a flag in the syntax of kubectl's --selector.
type labelSelector struct{ labels.Selector }

func (*labelSelector) Type() string { return "selector" }

func (s *labelSelector) Set(text string) error {
	selector, err := labels.Parse(text)
	if err == nil {
		s.Selector = selector
	}
	return err
}

// AddRuntimeFlag adds --runtime.
func AddRuntimeFlag(cmd *cobra.Command, runtime *string, usage string) {
	AddChoice(cmd, runtime, "runtime", "", usage, runtimes.Names()...)
}
