package agentrun

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/textutil"
)

// run is one execution of an agent.
type run struct {
	profile *agent.Profile
	options policy.Options
	summary report.Summary

	mu sync.Mutex
	// isRunning is set while the agent owns the terminal. Notices wait until it has exited.
	isRunning    bool
	notices      []string
	printedCount int
}

// Run runs the agent name with args on this process's streams. Its error is that of [launcher.Cmd.Wait].
func Run(ctx context.Context, name string, options policy.Options, args []string) error {
	located, err := policy.Locate(options)
	if err != nil {
		return err
	}
	r := &run{options: options}
	r.profile, err = agent.Load(located.Host, name)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(r.profile.Program); err != nil {
		return &textutil.HintError{
			Err:  &launcher.ExecError{NotFound: true, Err: fmt.Errorf("%s: command not found", r.profile.Program)},
			Hint: "install " + r.profile.Title + ", or set \"program\" in " + agent.GetUserFile(located.Host, name),
		}
	}
	if err := r.prepareLaunch(ctx, located); err != nil {
		return err
	}
	channelDir, err := createChannelDir(filepath.Join(located.Host.StateDir(), "channels"))
	if err != nil {
		return fmt.Errorf("create the channel for the commands of %s: %w", r.profile.Title, err)
	}
	defer channelDir.Close()
	defer os.RemoveAll(channelDir.Name())
	r.options.Agent.ChannelDir = channelDir.Name()
	stateFiles := openStateFiles(located.Host, r.profile)
	err = r.runSandboxes(ctx, args)
	for _, file := range stateFiles {
		if err := file.mergeAndClose(); err != nil {
			r.addNotice(err.Error())
		}
	}
	r.printReport(err != nil)
	return err
}

func (r *run) prepareLaunch(ctx context.Context, located *policy.Policy) (err error) {
	launch := &r.options.Agent
	launch.Name = r.profile.Name
	launch.ShellProgram, err = findShellProgram(located)
	if err != nil {
		return err
	}
	launch.StartupFile, launch.StartupScript, err = located.CaptureShellStartup(ctx)
	if err != nil {
		report.PrintNotice("commands do not have your aliases, because your shell did not list them")
	}
	return createState(located.Host, r.profile)
}

func (r *run) openSession(part agent.Part, name string, onEvent func(launcher.Event)) (*launcher.Session, error) {
	config := launcher.Config{Options: r.options, Name: name, OnEvent: onEvent, OnNotice: r.addNotice}
	config.Agent.Part = part
	return launcher.Open(config)
}

func (r *run) runSandboxes(ctx context.Context, args []string) error {
	commands, err := r.openSession(agent.Commands, r.profile.Name, r.addQuarantineEvent)
	if err != nil {
		return err
	}
	defer r.closeSession(commands)
	process, err := r.openSession(agent.Process, r.profile.Name+"-agent", r.summary.Add)
	if err != nil {
		return err
	}
	defer r.closeSession(process)
	for _, warning := range process.Policy().AgentWarnings {
		r.addNotice(warning)
	}
	cmd := process.Command(ctx, r.profile.Program, slices.Concat(r.profile.Args, args)...)
	cmd.Foreground = true
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	started := make(chan struct{})
	bridgeCtx, stopBridge := context.WithCancel(ctx)
	defer stopBridge()
	channel := sessiond.Channel{
		Session:       commands,
		NewReporter:   report.NewShellReporter,
		OnCommandExit: process.BridgePorts(bridgeCtx, commands),
		GetAgentEnv: func() []string {
			<-started
			return cmd.Environ()
		},
	}
	listener, err := channel.Listen(r.options.Agent.ChannelDir)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := cmd.Start(); err != nil {
		return err
	}
	close(started)
	r.setRunning(true)
	defer r.setRunning(false)
	return cmd.Wait()
}

func (r *run) closeSession(session *launcher.Session) {
	if err := session.Close(); err != nil {
		r.addNotice(err.Error())
	}
}

// addQuarantineEvent keeps what needs the user's review. The commands' other denials are in their own output.
func (r *run) addQuarantineEvent(e launcher.Event) {
	if e.Kind == launcher.Quarantine {
		r.summary.Add(e)
	}
}

func (r *run) setRunning(isRunning bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isRunning = isRunning
	if !isRunning {
		for _, text := range r.notices[r.printedCount:] {
			report.PrintNotice(text)
		}
		r.printedCount = len(r.notices)
	}
}

// addNotice omits repetitions, since both sandboxes and every command have the same settings.
func (r *run) addNotice(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(r.notices, text) {
		return
	}
	r.notices = append(r.notices, text)
	if !r.isRunning {
		report.PrintNotice(text)
		r.printedCount++
	}
}

func (r *run) printReport(hasFailed bool) { r.summary.Print(report.RunInfo{Failed: hasFailed}) }
