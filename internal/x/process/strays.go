package process

import (
	"os"
	"slices"
	"syscall"
)

// KillStrays ends the daemons that earlier programs left, which Run cannot tell
// from those of a program that still runs. So it does nothing while one does,
// or unless ReapOrphans was called.
func KillStrays() {
	reaper.Lock()
	defer reaper.Unlock()
	if reaper.children == nil || len(reaper.children) > 0 {
		return
	}
	// This fails when there is no child at all, and saves reading /proc.
	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); err != nil {
		return
	}
	self := os.Getpid()
	for _, stray := range slices.DeleteFunc(listProcesses(), func(p kinship) bool { return p.parent != self }) {
		newTree(stray.pid).kill()
	}
}
