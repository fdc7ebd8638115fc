package command

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/install"
)

// version is set by the linker in make dist.
var version string

// Version is also the tag of the images that go with this program. Without
// a stamp it is the chart's, which is the tag that make images gives them.
func Version() string {
	if version != "" {
		return version
	}
	return install.SourceVersion()
}

// origin tells a build from source from the release of the same number.
func origin() string {
	if version != "" {
		return ""
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("from source at %.12s, ", setting.Value)
			}
		}
	}
	return "from source, "
}

func versionLine() string {
	return fmt.Sprintf("simmer %s (%s%s, %s/%s)", Version(), origin(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this program",
		Example: "  simmer version",
		Args:    cli.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Fprintln(a.Stdout, versionLine())
		},
	}
}
