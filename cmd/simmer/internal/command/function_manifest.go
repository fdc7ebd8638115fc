package command

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/source"
)

// packForManifest packs --code as a manifest must hold it, if the command prints one. It
// also does if current came from such a manifest, which then stays true of the Function.
func (a *app) packForManifest(ctx context.Context, options *functionOptions, current *v1alpha1.Source) error {
	flags := &options.function
	if source.FitsManifest(&flags.local.Source) {
		return nil
	}
	packed, err := source.ReadForManifest(ctx, flags.code, "")
	if err != nil {
		return err
	}
	if !options.write.printsManifests() && !equality.Semantic.DeepEqual(&packed.Source, current) {
		return packed.Close()
	}
	if len(flags.local.Source.Files) == 1 && options.write.printsManifests() {
		a.warn(flags.code + " is zipped to fit in a manifest, so an image that speaks Fission's protocol gets a folder with the file in it")
	}
	flags.local = packed // What it replaces is inline, and has no file to close.
	return nil
}

// warnOfServerSide names a manifest that is too large for a plain kubectl apply, which
// happens only if its other fields are large, or its code was not packed by this command.
func (a *app) warnOfServerSide(manifest client.Object) {
	const room = 1 << 10 // for the kind, and the annotation's own name
	// The API's types hold nothing that JSON cannot express.
	copied, _ := json.Marshal(manifest)
	annotations, _ := json.Marshal(manifest.GetAnnotations())
	if len(copied)+len(annotations)+room > apivalidation.TotalAnnotationSizeLimitB {
		a.warn(fmt.Sprintf("%s is too large for a plain kubectl apply; add --server-side to that", a.ref(manifest)))
	}
}
