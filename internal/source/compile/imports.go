//go:build unix

package compile

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/runtimes"
)

// importSite matches a specifier as esbuild prints it, with what leads up to it and any attributes of a static import.
var importSite = regexp.MustCompile(`(\bfrom |\bimport |\bimport\((?:\s*/\*.*\*/)*\s*|\brequire(?:\.resolve)?\()("(?:[^"\\\n]|\\.)*")( (?:with|assert) \{ type: "json" \})?`)

// A metafile is esbuild's account of what each output imports.
type metafile struct {
	Outputs map[string]struct {
		EntryPoint string
		Imports    []struct{ Path, Kind string }
	}
}

// link keeps a build's outputs, with each import changed to one that Node.js resolves to the file
// that TypeScript means. Lines stay where they are, so the source maps hold.
func (c *compiler) link(build esbuild.PluginBuild, result *esbuild.BuildResult, format esbuild.Format) error {
	if len(result.Errors) > 0 {
		return nil
	}
	var meta metafile
	if err := json.Unmarshal([]byte(result.Metafile), &meta); err != nil {
		return err
	}
	for _, file := range result.OutputFiles {
		output := meta.Outputs[c.nameOf(file.Path)]
		c.outputs[file.Path] = file.Contents
		if output.EntryPoint == "" {
			continue // A source map.
		}
		if err := c.checkDecorators(output.EntryPoint, file.Contents); err != nil {
			return err
		}
		changed := map[string]string{}
		for _, imported := range output.Imports {
			isImport := imported.Kind == "dynamic-import" || format == esbuild.FormatESModule && imported.Kind == "import-statement"
			specifier, err := c.rewrite(build, output.EntryPoint, imported.Path, isImport)
			if err != nil {
				return err
			}
			if specifier != imported.Path {
				changed[imported.Path] = specifier
			}
		}
		c.outputs[file.Path] = importSite.ReplaceAllFunc(file.Contents, func(site []byte) []byte {
			parts := importSite.FindSubmatch(site)
			specifier, _ := strconv.Unquote(string(parts[2])) // What is not a Go string is not changed.
			if changed[specifier] == "" {
				return site
			}
			return fmt.Appendf(nil, "%s%q", parts[1], changed[specifier])
		})
	}
	return nil
}

// rewrite returns what the twin of importer must import in place of specifier. What does
// not resolve is left for Node.js to find in the image, or to report.
func (c *compiler) rewrite(build esbuild.PluginBuild, importer, specifier string, isImport bool) (string, error) {
	resolve := func(specifier string) string {
		kind := esbuild.ResolveJSRequireCall
		if isImport {
			kind = esbuild.ResolveJSImportStatement
		}
		found := build.Resolve(specifier, esbuild.ResolveOptions{ResolveDir: filepath.Join(c.dir, path.Dir(importer)), Kind: kind})
		if found.External {
			return ""
		}
		return found.Path
	}
	found := resolve(specifier)
	name := c.nameOf(found)
	isPackage := name == "" || strings.Contains("/"+name, "/"+runtimes.NodeModules+"/")
	switch {
	case found == "":
		return specifier, nil
	case name != "" && prepare.IsTypeScript(name):
		c.enqueue(name)
		name = prepare.Twin(name)
	case isPackage:
		// Unlike require, import adds no extension to a path inside a package.
		for _, ending := range []string{".js", "/index.js"} {
			if isImport && strings.Contains(strings.TrimPrefix(specifier, "@"), "/") && strings.HasSuffix(found, "/"+specifier+ending) && resolve(specifier+ending) == found {
				return specifier + ending, nil
			}
		}
		return specifier, nil
	case path.Ext(name) == ".json" && isImport:
		return c.jsonModule(importer, name, specifier)
	}
	return relative(importer, name)
}

// jsonModule returns the specifier of a module with a JSON file's value, which Node.js imports
// only with an attribute that TypeScript does not ask for, and that 18.19 cannot parse.
func (c *compiler) jsonModule(importer, name, specifier string) (string, error) {
	text, err := os.ReadFile(filepath.Join(c.dir, name))
	if err != nil {
		return "", err
	}
	result := esbuild.Transform(string(charset.DecodeAny(text)), esbuild.TransformOptions{
		Sourcefile: name, Loader: esbuild.LoaderJSON, Format: esbuild.FormatESModule, LogLevel: esbuild.LogLevelSilent,
	})
	if len(result.Errors) > 0 {
		return "", fmt.Errorf("%s imports %s, which is not JSON: %s", importer, specifier, result.Errors[0].Text)
	}
	// It is hidden, or a loader could take it for an entry point.
	module := path.Join(path.Dir(name), "."+path.Base(name)+".mjs")
	c.outputs[filepath.Join(c.dir, module)] = result.Code
	return relative(importer, module)
}

// nameOf returns the name in the project of a path on the disk, or "" if it lies outside.
func (c *compiler) nameOf(onDisk string) string {
	name, _ := strings.CutPrefix(onDisk, c.dir+"/")
	if name == onDisk {
		return ""
	}
	return name
}

func relative(importer, name string) (string, error) {
	specifier, err := filepath.Rel(path.Dir(importer), name)
	if !strings.HasPrefix(specifier, "../") {
		specifier = "./" + specifier
	}
	return specifier, err
}
