package informer

import (
	"reflect"
	"time"
)

// footprint estimates the memory that an API object takes. Its encoded size will
// not do: an empty container is 2 bytes there, and 400 here.
func footprint(object any) int { return referenced(reflect.ValueOf(object)) }

// referenced returns the bytes that v points to, directly or not.
func referenced(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return int(v.Elem().Type().Size()) + referenced(v.Elem())
		}
	case reflect.Slice:
		// Not its capacity, which depends on how it was decoded, and so on the replica.
		bytes = v.Len() * int(v.Type().Elem().Size())
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return bytes
		}
		for i := range v.Len() {
			bytes += referenced(v.Index(i))
		}
	case reflect.Map:
		if v.Len() == 0 {
			return 0
		}
		// A map has at least eight slots, and keeps some free.
		bytes = max(8, v.Len()*3/2) * int(v.Type().Key().Size()+v.Type().Elem().Size())
		for pair := v.MapRange(); pair.Next(); {
			bytes += referenced(pair.Key()) + referenced(pair.Value())
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			return 0 // Its zone is shared.
		}
		for i := range v.NumField() { //nolint:modernize // Value.Fields builds a StructField for each, and this runs on every event.
			bytes += referenced(v.Field(i))
		}
	}
	return bytes
}
