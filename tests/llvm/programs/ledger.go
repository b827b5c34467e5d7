// Writes two heap profiles of one process, with figures that follow by arithmetic.
// Its argument is the number of bytes between samples.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
)

var kept [14]*[1024]byte
var sink *[64]byte

// 7 blocks and 7,168 bytes in each round, which stay.
//
//go:noinline
func leak(round int) {
	for i := 0; i < 7; i++ {
		kept[7*round+i] = new([1024]byte)
	}
}

// 5,000 blocks and 320,000 bytes in each round.
//
//go:noinline
func churn() {
	for i := 0; i < 5000; i++ {
		sink = new([64]byte)
	}
	sink = nil
}

func save(profile string, path string, debug int) {
	file, err := os.Create(path)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	pprof.Lookup(profile).WriteTo(file, debug)
}

func main() {
	runtime.MemProfileRate, _ = strconv.Atoi(os.Args[1])
	for round := 0; round < 2; round++ {
		leak(round)
		churn()
		// A profile shows the heap as of the last finished collection.
		runtime.GC()
		runtime.GC()
		save("heap", "heap"+strconv.Itoa(round)+".pb.gz", 0)
	}
	save("heap", "heap.txt", 1)
	save("goroutine", "goroutine.pb.gz", 0)
	runtime.KeepAlive(&kept)
}
