package command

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
)

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

func addChoice[T ~string](cmd *cobra.Command, value *T, name, shorthand, usage string, allowed ...T) {
	c := choice[T]{value, allowed}
	cmd.Flags().VarP(c, name, shorthand, usage)
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.words(), cobra.ShellCompDirectiveNoFileComp)))
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return strings.Join(c.words(), "|") }

func (c choice[T]) Set(word string) error {
	if !slices.Contains(c.allowed, T(word)) {
		return fmt.Errorf("must be one of %s", strings.Join(c.words(), ", "))
	}
	*c.value = T(word)
	return nil
}

func (c choice[T]) words() []string {
	words := make([]string, len(c.allowed))
	for i, word := range c.allowed {
		words[i] = string(word)
	}
	return words
}

// optionalDuration is a flag whose field stays nil unless it is given.
type optionalDuration struct{ field **metav1.Duration }

func (optionalDuration) Type() string { return "duration" }

func (d optionalDuration) String() string {
	if *d.field == nil {
		return ""
	}
	return (*d.field).Duration.String()
}

func (d optionalDuration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if err != nil || value < time.Millisecond {
		return errors.New("must be a duration of at least 1ms, such as 30s or 5m")
	}
	*d.field = &metav1.Duration{Duration: value}
	return nil
}

// positive is a flag for a count whose zero means the default.
type positive struct{ field *int32 }

func (positive) Type() string     { return "int" }
func (p positive) String() string { return strconv.Itoa(int(*p.field)) }

func (p positive) Set(text string) error {
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil || value < 1 {
		return errors.New("must be a whole number of at least 1")
	}
	*p.field = int32(value)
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
