package cluster

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// programCall matches a program that Go code starts by name. The Run of t or b starts a subtest instead.
	programCall = regexp.MustCompile(`(?:exec\.(?:Command|LookPath)\(|exec\.CommandContext\([^,]+, |(?:\w\w|[^tb])\.(?:Run|Try)\()"([a-z][\w.-]*)"`)
	// provision matches a line of an installer that names tools or packages.
	provision = regexp.MustCompile(`(?m)^[^#\n]*(?:tool|host_packages) .*`)

	// inToolbox is what the toolbox has before any tool is installed.
	inToolbox = strings.Fields(`bash sh cat chown cp env script sync tail tar timeout ip kill pgrep ctr kubectl go node npm simmer`)
)

// This machine may have a program that the toolbox lacks, and the tests would pass here alone.
func TestInstallerProvidesEveryProgramThatTestsRun(t *testing.T) {
	t.Parallel()
	provided := slices.Clone(inToolbox)
	eachFile(t, "../tools", func(_, text string) {
		for _, line := range provision.FindAllString(text, -1) {
			provided = append(provided, regexp.MustCompile(`[\w.-]+`).FindAllString(line, -1)...)
		}
	})
	calls := 0
	for _, folder := range []string{"../e2e", "../bench", "../internal", "../../internal/testutil"} {
		eachFile(t, folder, func(path, text string) {
			for _, call := range programCall.FindAllStringSubmatch(text, -1) {
				calls++
				if !slices.Contains(provided, call[1]) {
					t.Errorf("%s runs %s; add that to for_e2e or for_soak in test/tools/install", path, call[1])
				}
			}
		})
	}
	if calls == 0 {
		t.Error("found no program that a test runs")
	}
}

func eachFile(t *testing.T, folder string, visit func(path, text string)) {
	t.Helper()
	must(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		visit(path, string(text))
		return err
	}))
}
