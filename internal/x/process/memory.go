package process

import (
	"fmt"
	"os"
)

// Memory returns, for the ID of each program that Run has started, the bytes that it and its
// descendants hold. Pages of files are left out, since the kernel can take them back.
func Memory(programs []int) map[int]int64 {
	all, held := listProcesses(), map[int]int64{}
	for _, program := range programs {
		t := newTree(program)
		t.grow(all)
		for pid := range t.members {
			var size, resident, shared int64
			statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)) // A process that has exited holds nothing.
			if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err == nil {
				held[program] += (resident - shared) * int64(os.Getpagesize())
			}
		}
	}
	return held
}
