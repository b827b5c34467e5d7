// Allocates only through the standard library, and writes a heap profile.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
)

var sink string

type part struct{}

//go:noinline
func (part) Fill() { sink = strings.Repeat("x", 1<<20) }

func main() {
	runtime.MemProfileRate = 1
	part{}.Fill()
	runtime.GC()
	runtime.GC()
	pprof.WriteHeapProfile(os.Stdout)
}
