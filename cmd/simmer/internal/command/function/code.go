package function

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/cmd/simmer/internal/source"
)

// packForManifest packs --code as a manifest must hold it, if the command prints one. It
// also does if current came from such a manifest, which then stays true of the Function.
func packForManifest(ctx context.Context, a *cli.App, options *Options, current *v1alpha1.Source) error {
	flags := &options.function
	if source.FitsManifest(&flags.local.Source) {
		return nil
	}
	packed, err := source.ReadForManifest(ctx, flags.code, "")
	if err != nil {
		return err
	}
	if !options.write.PrintsManifests() && !equality.Semantic.DeepEqual(&packed.Source, current) {
		return packed.Close()
	}
	if len(flags.local.Source.Files) == 1 && options.write.PrintsManifests() {
		a.Warn(flags.code + " is zipped to fit in a manifest, so an image that speaks Fission's protocol gets a folder with the file in it")
	}
	flags.local = packed // What it replaces is inline, and has no file to close.
	return nil
}

// sendCode uploads what --code named, if fn, as it was just saved, only declares it.
func sendCode(ctx context.Context, a *cli.App, options *Options, fn *v1alpha1.Function) error {
	file := options.function.local.Upload
	if file == "" {
		return nil
	}
	again := a.Suggest("function update %s --code %s", fn.Name, options.function.code)
	if options.write.DryRun != cluster.DryRunNone {
		a.Warn(fmt.Sprintf("the code is too large for a manifest, which holds only its checksum; once that is applied, send the code with %s", again))
		return nil
	}
	err := deploy.Upload(ctx, a.Connection, fn, file, options.write.WaitTimeout)
	return clierr.WithHint(err, "The function was saved, and waits for its code. Send it again with %s.", again)
}
