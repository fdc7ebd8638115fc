//go:build unix

package compile

import (
	"os"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/runtimes/control"
	"simmer.dev/simmer/runtimes/exec/program"
)

func TestGoProgramIsLeftWhereTheLoaderFindsIt(t *testing.T) {
	t.Parallel()
	const main, module = "package main\nfunc main() {}\n", "module example.com/shop\ngo 1.24\n"
	for name, test := range map[string]struct {
		files         files
		env, handler  string
		want, wantErr string
	}{
		"at the top":          {files: files{"go.mod": "\ufeff" + module, "main.go": main, "cmd/tool/main.go": "broken", "test.sh": ""}, want: "./main server"},
		"for each call":       {files: files{"go.mod": module, "cmd/a/main.go": main, "test.sh": ""}, handler: "cgi:", want: "main function"},
		"in a folder main":    {files: files{"go.mod": module, "main/main.go": main}, env: "main", want: "./main.bin server"},
		"as Heroku names it":  {files: files{"go.mod": module, "cmd/a/main.go": main, "cmd/b/main.go": main, "Procfile": "web: bin/b -v\r\n"}, want: "bin/b -v server"},
		"beside a worker":     {files: files{"go.mod": module, "main.go": main, "Procfile": "worker: ./main -w"}, want: "./main server"},
		"one of several":      {files: files{"go.mod": module, "cmd/a/main.go": main, "cmd/b/main.go": main}, wantErr: "./cmd/a, ./cmd/b; name one"},
		"a library":           {files: files{"go.mod": module, "a.go": "package a"}, wantErr: "no main package"},
		"with a syntax error": {files: files{"go.mod": module, "main.go": main + "}"}, wantErr: "main.go:3:1: syntax error"},
		"for Lambda": {want: "bootstrap lambda", files: files{
			"go.mod":     module + "require github.com/aws/aws-lambda-go v1.0.0\nreplace github.com/aws/aws-lambda-go => ./aws\n",
			"main.go":    "package main\nimport _ \"github.com/aws/aws-lambda-go/lambda\"\nfunc main() {}\n",
			"aws/go.mod": "module github.com/aws/aws-lambda-go\n", "aws/lambda/a.go": "package lambda\n",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var log strings.Builder
			folder := Folder{Dir: origintest.Write(t, t.TempDir(), test.files), Env: append(os.Environ(), EnvGoPackage+"="+test.env), Log: &log}
			if err := folder.Go(t.Context()); err != nil {
				if test.wantErr == "" || !strings.Contains(log.String()+err.Error(), test.wantErr) {
					t.Errorf("%v:\n%s", err, &log)
				}
				return
			}
			p, err := program.Choose(control.Load{Dir: folder.Dir, Handler: test.handler})
			if got := p.Name + " " + p.Interface; err != nil || got != test.want {
				t.Errorf("the loader takes %q (%v), want %q", got, err, test.want)
			}
		})
	}
}
