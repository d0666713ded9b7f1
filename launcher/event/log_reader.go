package event

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"
)

// ReadLog passes each event of the log in stateDir to onEvent, oldest first. If onCaughtUp is not nil,
// ReadLog calls it at the end of the log, and then follows the log until ctx is done.
func ReadLog(ctx context.Context, stateDir string, onEvent func(Event), onCaughtUp func()) error {
	path := getLogPath(stateDir)
	if err := readLogFile(ctx, path+".1", onEvent, nil); err != nil {
		return err
	}
	if onCaughtUp == nil {
		return readLogFile(ctx, path, onEvent, nil)
	}
	waitForMore := func() {
		onCaughtUp()
		time.Sleep(flushInterval / 2)
	}
	for ctx.Err() == nil {
		if err := readLogFile(ctx, path, onEvent, waitForMore); err != nil {
			return err
		}
		waitForMore()
	}
	return nil
}

// readLogFile reads to the end of the file or, if waitForMore is not nil, until the file is rotated.
func readLogFile(ctx context.Context, path string, onEvent func(Event), waitForMore func()) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	openedInfo, _ := f.Stat()
	var line []byte
	reader := bufio.NewReader(f)
	for ctx.Err() == nil {
		part, err := reader.ReadBytes('\n')
		line = append(line, part...)
		if err == nil {
			var e Event
			if json.Unmarshal(line, &e) == nil {
				onEvent(e)
			}
			line = nil
			continue
		}
		if waitForMore == nil {
			break
		}
		waitForMore()
		if currentInfo, _ := os.Stat(path); !os.SameFile(openedInfo, currentInfo) {
			waitForMore = nil // one more pass reads what was appended before the rotation
		}
	}
	return nil
}
