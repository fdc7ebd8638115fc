package runtimes_test

import (
	"strings"
	"testing"
)

func TestAConfidentialLoadErrorReachesOnlyTheFetcher(t *testing.T) {
	forEach(t, []image{plain, node}, func(t *testing.T, img image) {
		source := map[string]files{
			"python": {"f.py": "import os\nraise ValueError(os.environ['PASSWORD'])"},
			"node":   {"f.js": "throw new Error(process.env.PASSWORD)"},
		}[img.runtime]
		p := start(t, img)
		p.load(source, message{"env": message{"PASSWORD": "tr0ub4dor"}, "confidential": true})
		contains(t, "the detail", p.receive()["detail"].(string), "tr0ub4dor")
		p.awaitLog("cannot load")
		if strings.Contains(p.log(), "tr0ub4dor") {
			t.Errorf("the log quotes the secret:\n%s", p.log())
		}
	})
}
