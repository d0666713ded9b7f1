package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// A subject is one way to do a piece of work. A table's first is the reference.
type subject struct {
	name    string
	measure func() float64
}

// measureMedians interleaves the subjects.
func measureMedians(rounds int, subjects []subject) []float64 {
	samples := make([][]float64, len(subjects))
	for round := range rounds + 1 {
		for i, s := range subjects {
			if value := s.measure(); round > 0 { // the first round warms up
				samples[i] = append(samples[i], value)
			}
		}
	}
	medians := make([]float64, len(subjects))
	for i := range subjects {
		medians[i] = slices.Sorted(slices.Values(samples[i]))[rounds/2]
	}
	return medians
}

func printTable(title string, rounds int, subjects ...subject) {
	printRows(title, subjects, measureMedians(rounds, subjects))
}

// printOverheadTable subtracts the median of baseline from that of each subject.
func printOverheadTable(title string, rounds int, baseline subject, subjects ...subject) {
	medians := measureMedians(rounds, append([]subject{baseline}, subjects...))
	overheads := medians[1:]
	for i := range overheads {
		overheads[i] -= medians[0]
	}
	printRows(fmt.Sprintf("%s, less the %.1f of %s", title, medians[0], baseline.name), subjects, overheads)
}

func printRows(title string, subjects []subject, values []float64) {
	fmt.Printf("\n%s\n", title)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for i, s := range subjects {
		fmt.Fprintf(out, "  %s\t%.1f\t%.2fx\n", s.name, values[i], values[i]/values[0])
	}
	exitOnError(out.Flush())
}

// buildSubjects measures a command line under each wrapper.
func (b *bench) buildSubjects(
	measure func(*exec.Cmd) float64,
	args []string,
	wrappers ...wrapper,
) (subjects []subject) {
	for _, w := range wrappers {
		line := w.wrap(args)
		dir := b.projectDir
		subjects = append(subjects, subject{w.name, func() float64 {
			cmd := b.user.Command(line[0], line[1:]...)
			cmd.Dir = dir
			return measure(cmd)
		}})
	}
	return subjects
}

func timeCommand(do func() error) float64 {
	start := time.Now()
	exitOnError(do())
	took := time.Since(start)
	time.Sleep(30 * time.Millisecond) // the kernel's clean-up would count against the next subject
	return took.Seconds() * 1000
}

func measureWallTime(cmd *exec.Cmd) float64 {
	return timeCommand(func() error {
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%q: %w", cmd.Args, err)
		}
		return nil
	})
}

func readPrintedValue(cmd *exec.Cmd) float64 {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		log.Fatalf("%q: %.500s", cmd.Args, exit.Stderr)
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	exitOnError(err)
	return value
}

var pssLine = regexp.MustCompile(`(?m)^Pss: +(\d+)`)

// measureResidentMemory adds up the sandbox's own processes once the command has printed a line.
func measureResidentMemory(cmd *exec.Cmd) (megabytes float64) {
	in, err := cmd.StdinPipe()
	exitOnError(err)
	out, err := cmd.StdoutPipe()
	exitOnError(err)
	before, _ := filepath.Glob("/proc/[0-9]*")
	exitOnError(cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	exitOnError(err)
	time.Sleep(idleTime)
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		exe, _ := os.Readlink(dir + "/exe")
		rollup, _ := os.ReadFile(dir + "/smaps_rollup")
		if m := pssLine.FindSubmatch(
			rollup,
		); m != nil && !slices.Contains(before, dir) &&
			!slices.Contains([]string{"bash", "probe"}, filepath.Base(exe)) {
			kilobytes, _ := strconv.ParseFloat(string(m[1]), 64)
			megabytes += kilobytes / 1024
		}
	}
	fmt.Fprintln(in)
	exitOnError(cmd.Wait())
	return megabytes
}

const idleTime = time.Second
