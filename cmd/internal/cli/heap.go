package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow by heapRoom between collections, within these percentages of what is in use.
// Serving holds little and allocates often. What makes a heap large is mostly buffers, which cost little to collect.
const (
	heapRoom    = 20 << 20
	leastGrowth = 35
	mostGrowth  = 150
)

// paceCollector sets the heap's growth anew after each garbage collection.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(min(max(int(100*heapRoom/(live[0].Value.Uint64()+1)), leastGrowth), mostGrowth))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}
