package prepare

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// plainStart matches the start scripts whose file the node loader runs by itself, once that is JavaScript.
	plainStart = regexp.MustCompile(`^(?:(?:\w+=\S*|cross-env|npx) +)*(?:node|nodemon|ts-node|ts-node-esm|tsx) +` +
		`(?:(?:watch|--watch|--esm|--transpile-only|--(?:import|loader)[ =](?:tsx|ts-node/esm)) +)*([\w.][\w./-]*)(?: +[\w./=-]+)*$`)
	scriptWord     = regexp.MustCompile(`[^\s"';&|()=]+`)
	typeScriptTool = regexp.MustCompile(`^(nodemon|ts-node|ts-node-dev|ts-node-esm|tsc|tsx)(/|$)`)
)

// startName names the script that the node loader follows. nest start would compile the project at each cold start.
func (m Manifest) startName() string {
	if m.Script("start") == "nest start" && m.Script("start:prod") != "" {
		return "start:prod"
	}
	return "start"
}

// StartFile returns the file that the start script runs, if that is all that npm start does, or "".
func (m Manifest) StartFile() string {
	if match := plainStart.FindStringSubmatch(m.Script(m.startName())); match != nil && m.Script("prestart") == "" {
		return match[1]
	}
	return ""
}

// StartWords returns the words of the scripts that npm start runs, and of those that they run in turn.
func (m Manifest) StartWords() (words []string) {
	seen := map[string]bool{}
	for names := []string{"prestart", m.startName()}; len(names) > 0; names = names[1:] {
		if seen[names[0]] {
			continue
		}
		seen[names[0]] = true
		var previous string
		for _, word := range scriptWord.FindAllString(m.Script(names[0]), -1) {
			if slices.Contains([]string{"run", "run-script", "pnpm", "yarn"}, previous) {
				names = append(names, "pre"+word, word, "post"+word)
			}
			words, previous = append(words, strings.TrimPrefix(path.Clean(word), "node_modules/.bin/")), word
		}
	}
	return words
}

// StartCompiles reports whether npm start compiles TypeScript with dev dependencies, in a way that the loader cannot skip.
func (m Manifest) StartCompiles() bool {
	return len(m.DevDependencies) > 0 && m.StartFile() == "" && slices.ContainsFunc(m.StartWords(), typeScriptTool.MatchString)
}
