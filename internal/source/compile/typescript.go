//go:build unix

package compile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/runtimes"
)

const (
	// oldestNode is the oldest version that the node runtime supports.
	oldestNode = "18.19"
	tsconfig   = "tsconfig.json"
)

var (
	// errNeedsModules means that a file in a package of no type has what CommonJS cannot express.
	errNeedsModules = errors.New("the code is an ES module")
	metadataOption  = regexp.MustCompile(`\bemitDecoratorMetadata"?:(\w+)`)
	extendsOption   = regexp.MustCompile(`\bextends"?:"(\.[^"]+?)(?:\.json)?"`)
)

// A compiler writes a twin in JavaScript beside each TypeScript file. It bundles nothing, so each
// module keeps its place among the project's other files.
type compiler struct {
	dir string
	// untyped is the format of the .ts files whose package.json has no type.
	untyped esbuild.Format
	// queue has the files that are yet to be compiled, and seen all that were ever in it.
	queue []string
	seen  map[string]bool
	// outputs is written only once all is compiled, so that an import never resolves to a twin.
	outputs map[string][]byte
}

// typeScript compiles the roots, and the TypeScript that they import.
func (f Folder) typeScript(roots []string) error {
	if err := f.ToUTF8(tsconfig); err != nil {
		return err
	}
	dir, err := filepath.EvalSymlinks(f.Dir) // esbuild reports real paths.
	if err != nil {
		return err
	}
	// tsc makes CommonJS of such a package, unless its code can only be a module.
	c := &compiler{dir: dir, untyped: esbuild.FormatCommonJS}
	if err = c.compileAll(roots); errors.Is(err, errNeedsModules) {
		c.untyped = esbuild.FormatESModule
		err = c.compileAll(roots)
	}
	if err != nil {
		return err
	}
	for name, content := range c.outputs {
		if err := os.WriteFile(name, content, 0o644); err != nil {
			return err
		}
	}
	fmt.Fprintf(f.Log, "compiled TypeScript with esbuild: %d in all, from %s\n", len(c.seen), strings.Join(roots[:min(len(roots), 3)], ", "))
	return nil
}

func (c *compiler) compileAll(roots []string) error {
	c.queue, c.seen, c.outputs = nil, map[string]bool{}, map[string][]byte{}
	for _, name := range roots {
		c.enqueue(name)
	}
	for len(c.queue) > 0 {
		// One run of esbuild has one format, and one extension for its output.
		batches := map[target][]string{}
		for _, name := range c.queue {
			batches[c.targetOf(name)] = append(batches[c.targetOf(name)], name)
		}
		c.queue = nil
		for _, to := range slices.SortedFunc(maps.Keys(batches), func(a, b target) int { return strings.Compare(batches[a][0], batches[b][0]) }) {
			if err := c.compile(batches[to], to); err != nil {
				return err
			}
		}
	}
	return nil
}

// enqueue leaves alone a file that came with its twin.
func (c *compiler) enqueue(name string) {
	if _, err := os.Lstat(filepath.Join(c.dir, prepare.Twin(name))); err != nil && !c.seen[name] {
		c.seen[name] = true
		c.queue = append(c.queue, name)
	}
}

// A target is what a file is compiled to. It is guessed if nothing declares its format.
type target struct {
	extension string
	format    esbuild.Format
	guessed   bool
}

// targetOf gives a file the format in which Node.js will read its twin.
func (c *compiler) targetOf(name string) target {
	extension := path.Ext(prepare.Twin(name))
	switch kind := c.packageType(name); {
	case extension == ".mjs", extension == ".js" && kind == "module":
		return target{extension, esbuild.FormatESModule, false}
	case extension == ".cjs", kind == "commonjs":
		return target{extension, esbuild.FormatCommonJS, false}
	default:
		return target{extension, c.untyped, true}
	}
}

func (c *compiler) packageType(name string) any {
	for name != "." {
		name = path.Dir(name)
		if text, err := os.ReadFile(filepath.Join(c.dir, name, runtimes.StepPackage)); err == nil {
			var manifest prepare.Manifest
			_ = json.Unmarshal(charset.DecodeAny(text), &manifest) // esbuild says what is wrong with it.
			return manifest.Type
		}
	}
	return nil
}

func (c *compiler) compile(names []string, to target) error {
	options := esbuild.BuildOptions{
		AbsWorkingDir: c.dir, Outdir: c.dir, Outbase: c.dir, OutExtension: map[string]string{".js": to.extension},
		Platform: esbuild.PlatformNode, Format: to.format, Engines: []esbuild.Engine{{Name: esbuild.EngineNode, Version: oldestNode}},
		Supported: map[string]bool{"import-attributes": true},
		Sourcemap: esbuild.SourceMapLinked, SourcesContent: esbuild.SourcesContentExclude,
		Charset: esbuild.CharsetUTF8, Metafile: true, LogLevel: esbuild.LogLevelSilent,
		LogOverride: map[string]esbuild.LogLevel{"empty-import-meta": esbuild.LogLevelError},
		Plugins: []esbuild.Plugin{{Name: "twins", Setup: func(build esbuild.PluginBuild) {
			// esbuild resolves imports only while a build lasts.
			build.OnEnd(func(result *esbuild.BuildResult) (esbuild.OnEndResult, error) {
				return esbuild.OnEndResult{}, c.link(build, result, to.format)
			})
		}}},
	}
	for _, name := range names {
		options.EntryPoints = append(options.EntryPoints, "./"+name)
	}
	problems := esbuild.Build(options).Errors
	if to.guessed && to.format == esbuild.FormatCommonJS && slices.ContainsFunc(problems, func(m esbuild.Message) bool {
		return strings.Contains(m.Text, `"cjs" output format`)
	}) {
		return errNeedsModules
	}
	return describe(problems)
}

// describe names the first few problems as compilers do, so that an editor can jump to them.
func describe(problems []esbuild.Message) error {
	const maxShown = 10
	if len(problems) == 0 {
		return nil
	}
	var lines []string
	for _, m := range problems[:min(len(problems), maxShown)] {
		if at := m.Location; at != nil && m.PluginName == "" {
			m.Text = fmt.Sprintf("%s:%d:%d: %s", at.File, at.Line, at.Column+1, m.Text)
		}
		lines = append(lines, m.Text)
	}
	return fmt.Errorf("compile TypeScript: %s", strings.Join(lines, "\n"))
}

// checkDecorators refuses code that would run without the types that its framework injects by.
func (c *compiler) checkDecorators(name string, code []byte) error {
	if bytes.Contains(code, []byte("__decorateClass(")) && c.wantsMetadata() {
		return fmt.Errorf(`%s has decorators, and only tsc can emitDecoratorMetadata; give package.json the script "build": "tsc", or turn that option off`, name)
	}
	return nil
}

// wantsMetadata reports whether tsconfig.json, or a file of the project that it extends, has emitDecoratorMetadata.
func (c *compiler) wantsMetadata() bool {
	const maxFiles = 8
	name := filepath.Join(c.dir, tsconfig)
	for range maxFiles {
		// It is JSON with comments, which esbuild takes out. The compiling says what is wrong with it.
		saved, _ := os.ReadFile(name)
		config := esbuild.Transform("config="+string(saved), esbuild.TransformOptions{MinifyWhitespace: true}).Code
		if option := metadataOption.FindSubmatch(config); option != nil {
			return string(option[1]) == "true"
		}
		base := extendsOption.FindSubmatch(config)
		if base == nil {
			break
		}
		name = filepath.Join(filepath.Dir(name), string(base[1])+".json")
	}
	return false
}
