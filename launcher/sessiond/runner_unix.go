//go:build unix

package sessiond

import (
	"context"
	"io"
	"maps"
	"os"
	"sync"
	"syscall"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/internal/procattr"
	"github.com/sluice/sluice/policy/settings"
)

// maxQueuedReplies is how many events may wait for a client that is not reading. Later ones go only to the log.
const maxQueuedReplies = 1024

// client is the process for which a command runs.
type client interface {
	// sendUpdate passes on an event or a notice.
	sendUpdate(reply)
	// receiveSignal fails when the client has disconnected.
	receiveSignal() (syscall.Signal, error)
}

// commandRunner runs the commands of other processes in a session.
type commandRunner struct {
	session *launcher.Session
	// attributes are those that the children of this process inherit.
	attributes procattr.Attributes
	// onCommandExit may be nil.
	onCommandExit func()

	mu             sync.Mutex
	startupNotices []string // for the client of the first command
}

func (r *commandRunner) addStartupNotice(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.startupNotices = append(r.startupNotices, text)
}

func openClientFiles(numbers, fds []int) map[int]*os.File {
	files := map[int]*os.File{}
	for index, number := range numbers {
		files[number] = os.NewFile(uintptr(fds[index]), "client's file")
	}
	return files
}

// runCommand returns after the last update has been sent. attributes and files are the client's.
func (r *commandRunner) runCommand(
	peer client, command *Command, attributes procattr.Attributes, files map[int]*os.File,
) (Outcome, error) {
	ctx := procattr.WithRemote(context.Background(), procattr.Remote{Inherited: r.attributes, Caller: attributes})
	ctx, cancel := context.WithCancel(context.WithValue(ctx, bypassKey{}, command.Bypass))
	defer cancel()
	if command.Timeout > 0 {
		var cancelTimeout context.CancelFunc
		ctx, cancelTimeout = context.WithTimeout(ctx, command.Timeout)
		defer cancelTimeout()
	}
	cmd := r.newCmd(ctx, command, files)
	flushEvents := r.forwardEvents(peer, &cmd.Config)
	defer flushEvents()

	err := cmd.Start()
	if err == nil {
		go func() {
			forwardSignals(peer, cmd)
			cancel() // the command ends when its client disconnects
		}()
		err = cmd.Wait()
	}
	if r.onCommandExit != nil {
		r.onCommandExit()
	}
	current := r.session.Policy()
	return Outcome{
		Limitations: cmd.Limitations(),
		Untrusted:   current.Untrusted,
		MayBypass:   current.Settings.IsEnabled(settings.AllowBypass),
	}, err
}

func (r *commandRunner) newCmd(ctx context.Context, command *Command, files map[int]*os.File) *launcher.Cmd {
	cmd := r.session.Command(ctx, command.Args[0], command.Args[1:]...)
	cmd.Dir = command.Dir
	cmd.Env = command.Env
	cmd.CallerEnv = command.callerEnv
	cmd.Trace = command.Trace
	cmd.Bypass = command.Bypass != BypassNone
	cmd.Stdin = files[0]
	cmd.Stdout = wrapPipeWriter(files[1])
	cmd.Stderr = wrapPipeWriter(files[2])
	if isSameFile(files[1], files[2]) {
		cmd.Stderr = cmd.Stdout
	}
	cmd.ExtraFiles = maps.Clone(files)
	maps.DeleteFunc(cmd.ExtraFiles, func(number int, _ *os.File) bool { return number <= 2 })
	return cmd
}

// forwardSignals sends the client's signals to cmd until the client disconnects.
func forwardSignals(peer client, cmd *launcher.Cmd) {
	for {
		signal, err := peer.receiveSignal()
		if err != nil {
			return
		}
		_ = cmd.Signal(signal) // the command may have exited
	}
}

// forwardEvents sets the callbacks of config to send events and notices to peer. flush waits for the queued ones.
func (r *commandRunner) forwardEvents(peer client, config *launcher.Config) (flush func()) {
	queue := make(chan *reply, maxQueuedReplies) // never closed, since a callback can run after flush
	done := make(chan struct{})
	tryEnqueue := func(message reply) {
		select {
		case queue <- &message:
		default:
		}
	}
	config.OnNotice = func(text string) { tryEnqueue(reply{Notice: text}) }
	config.OnEvent = func(event launcher.Event) { tryEnqueue(reply{Event: &event}) }
	r.mu.Lock()
	for _, text := range r.startupNotices {
		config.OnNotice(text)
	}
	r.startupNotices = nil
	r.mu.Unlock()
	go func() {
		defer close(done)
		for message := <-queue; message != nil; message = <-queue {
			peer.sendUpdate(*message)
		}
	}()
	return func() {
		queue <- nil
		<-done
	}
}

func isSameFile(first, second *os.File) bool {
	firstInfo, firstErr := first.Stat()
	secondInfo, secondErr := second.Stat()
	return firstErr == nil && secondErr == nil && os.SameFile(firstInfo, secondInfo)
}

// wrapPipeWriter hides the type of a pipe or socket, so that the launcher copies output to it.
// A background process of the command then cannot hold the client's pipe open.
func wrapPipeWriter(file *os.File) io.Writer {
	if info, err := file.Stat(); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 {
		return struct{ io.Writer }{file}
	}
	return file
}
