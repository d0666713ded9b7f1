// Command embed prints the median time, in milliseconds, that the library takes to run `true`: "cold", or in a "warm" session.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/launcher"
)

func main() {
	command := launcher.Command
	if os.Args[1] == "warm" {
		session, err := launcher.Open(launcher.Config{})
		if err != nil {
			log.Fatal(err)
		}
		defer session.Close()
		command = session.Command
	}
	times := make([]float64, 61)
	for i := range times {
		start := time.Now()
		if err := command(context.Background(), "true").Run(); err != nil {
			log.Fatal(err)
		}
		times[i] = time.Since(start).Seconds() * 1000
		time.Sleep(30 * time.Millisecond)
	}
	slices.Sort(times)
	fmt.Println(times[len(times)/2])
}
