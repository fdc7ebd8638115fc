package hooks

import (
	"bytes"
	"context"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// A number with this many digits, or with this many in its exponent, is enormous.
const (
	enormousDigits   = 40
	enormousExponent = 3
)

// checkingQuantities refuses an object with a quantity such as 1e-999999999, which
// a schema lets through, and which takes minutes and gigabytes merely to decode.
//
// Such text is harmless anywhere else, as in a digest. So it gets a letter, which only a
// quantity refuses, and is then decoded as next would. The refusal names the field at.
func checkingQuantities(at *field.Path, decode func([]byte) error, next admission.Handler) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		// A pool waits for these, and the API server has decoded them. Only a dry run's ticket can come from a client.
		if request.Resource.Resource == "pods" && !ptr.Deref(request.DryRun, false) {
			return next.Handle(ctx, request)
		}
		for _, object := range [][]byte{request.Object.Raw, request.OldObject.Raw} {
			if invalidated := invalidateEnormousNumbers(object); !bytes.Equal(invalidated, object) && decode(invalidated) != nil {
				return deny(ctx, field.Forbidden(at, "a quantity is too large or too small; write one such as 500m or 2Gi"))
			}
		}
		return next.Handle(ctx, request)
	}
}

// invalidateEnormousNumbers returns a copy with a digit of each replaced by d, which suits base64 and \u escapes too.
func invalidateEnormousNumbers(document []byte) []byte {
	document = bytes.Clone(document)
	left := enormousDigits
	for i, c := range document {
		switch {
		case c == 'e' || c == 'E':
			left = enormousExponent
		case (c == '+' || c == '-') && i > 0 && (document[i-1] == 'e' || document[i-1] == 'E'):
		case c < '0' || c > '9':
			left = enormousDigits
		case left == 1:
			document[i], left = 'd', enormousDigits
		default:
			left--
		}
	}
	return document
}

func decodeAs[T any](document []byte) error {
	return json.Unmarshal(document, new(T))
}
