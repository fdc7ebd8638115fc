package logs

import (
	"encoding/json"
	"strings"
)

// belongsTo reports whether a loader has tagged text as written during a call.
func belongsTo(text, requestID string) bool {
	if !strings.Contains(text, requestID) {
		return false
	}
	if strings.HasPrefix(text, "["+requestID+"]") || strings.HasPrefix(text, "simmer: request "+requestID+" ") {
		return true
	}
	var members map[string]any
	return json.Unmarshal([]byte(text), &members) == nil && members["requestId"] == requestID
}
