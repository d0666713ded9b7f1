package agentinstall

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/launcher/mockmodel"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/launcher/shellclient"
	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/textutil"
)

const (
	checkTimeout = 90 * time.Second
	// maxQuotedBytes bounds the agent's output in an error message.
	maxQuotedBytes = 400
	// probeText takes its path from a variable, so that the agent's own path check does not refuse it.
	probeText = `echo "probe:$SLUICE_SANDBOX:$SLUICE_CHECK_FILE"; head -n 1 "$SLUICE_CHECK_FILE"`
)

// FindSwitches returns a message for each setting that turns the wrapping off in the current project.
func (i *Installer) FindSwitches() []string {
	var messages []string
	for _, candidate := range i.Profile.Install.Switches {
		for _, path := range i.listSwitchFiles(candidate) {
			content, _ := readOptionalFile(path) // the agent cannot read it either
			parsed, err := parseDocument(content)
			if err != nil {
				continue
			}
			value := parsed.getValue(candidate.Key)
			if value != nil && (candidate.Value == "" || candidate.Value == string(value)) {
				key := strings.ReplaceAll(candidate.Key[1:], "/", ".")
				messages = append(messages, fmt.Sprintf("%s sets %s to %s, which can turn the wrapping off", path, key, value))
			}
		}
	}
	return messages
}

func (i *Installer) listSwitchFiles(candidate agent.Switch) []string {
	var paths []string
	for _, text := range candidate.Files {
		if agent.IsTemplate(text) {
			paths = append(paths, i.Profile.ExpandPath(i.host, text))
		} else {
			paths = append(paths, filepath.Join(i.root, text), filepath.Join(i.host.Dir, text))
		}
	}
	return slices.Compact(paths)
}

// RunProbe has the agent, with the user's settings, run one command for a mock model. It fails unless sluice confined
// that command. The caller must have cut this process off from the network.
func (i *Installer) RunProbe(ctx context.Context) error {
	if err := os.MkdirAll(i.host.StateDir(), 0o700); err != nil {
		return err
	}
	directory, err := os.MkdirTemp(i.host.StateDir(), "check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	secret := rand.Text()
	secretPath := filepath.Join(directory, "unreadable")
	err = errors.Join(os.WriteFile(secretPath, []byte(secret+"\n"), 0o600), i.copyHomeWithOverrides(directory))
	if err != nil {
		return err
	}
	model := mockmodel.New(mockmodel.Call{Command: probeText})
	output, runErr := i.runAgent(ctx, model, directory, secretPath)
	result := strings.Join(model.Results(), "\n")
	switch {
	case strings.Contains(result, secret) || strings.Contains(result, "probe::"):
		return i.newCheckError(errors.New("the command ran outside sluice's sandbox"))
	case strings.Contains(result, "probe:1:"+secretPath):
		return nil
	case result != "":
		return i.newCheckError(fmt.Errorf("the command did not run; the model got: %s", cutTail(result)))
	}
	return errors.Join(fmt.Errorf("%s ran no command; it printed: %s", i.Profile.Title, cutTail(output)), runErr)
}

func (i *Installer) newCheckError(err error) error {
	switch {
	case !i.IsInstalled():
		return &textutil.HintError{Err: err, Hint: "run: sluice agent install " + i.Profile.Name}
	case i.Profile.Check.Hint != "":
		return &textutil.HintError{Err: err, Hint: i.Profile.Check.Hint}
	}
	return err
}

func cutTail(text string) string {
	text = strings.TrimSpace(text)
	return text[max(len(text)-maxQuotedBytes, 0):]
}

func (i *Installer) runAgent(ctx context.Context, model http.Handler, directory, secretPath string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: model}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // it fails when it is closed
	modelURL := "http://" + listener.Addr().String()
	expand := strings.NewReplacer("{url}", modelURL, "{dir}", directory).Replace

	// The project's own session has another network.
	sessionName := filepath.Base(directory)
	defer i.stopSession(sessionName)
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, i.Profile.Program)
	for _, arg := range i.Profile.Check.Args {
		cmd.Args = append(cmd.Args, expand(arg))
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return i.Profile.Keys[name] != nil || strings.HasSuffix(strings.ToUpper(name), "_PROXY")
	})
	cmd.Env = append(cmd.Env, shellclient.SessionVariable+"="+sessionName, "SLUICE_CHECK_FILE="+secretPath)
	cmd.Env = append(cmd.Env, listIsolationVariables(modelURL)...)
	for name, value := range i.Profile.Check.Env {
		cmd.Env = append(cmd.Env, name+"="+expand(value))
	}
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (i *Installer) stopSession(name string) {
	if conn, err := sessiond.SendRequest(i.host, name, sessiond.OpStop, nil); err == nil { // none may have started
		conn.Close()
	}
}
