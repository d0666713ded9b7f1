package launcher

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/proxy"
)

// recorder attributes a sandbox's events to commands, and passes them to the log and to the callbacks.
type recorder struct {
	onEvent  func(Event)
	onNotice func(string)
	runID    string
	log      *event.Writer // set by openLog

	mu            sync.Mutex
	lastCommandID int
	// subscribers are the commands between Start and the end of Wait. The slice is replaced, never modified.
	subscribers []*subscriber
	// sharedSource is the source of the events from the network and the files that the commands share.
	sharedSource eventSource
}

// eventSource is the values of Event.CommandID and Event.Command.
type eventSource struct {
	commandID int
	programs  string
}

// subscriber is a command that receives events and notices.
type subscriber struct {
	commandID  int // set by subscribe
	programs   string
	onEvent    func(Event)
	onNotice   func(string) // may be nil
	isConfined bool         // guarded by recorder.mu
}

func newRecorder(config Config) *recorder {
	return &recorder{onEvent: config.OnEvent, onNotice: config.OnNotice, runID: strings.ToLower(rand.Text()[:8])}
}

func (r *recorder) openLog(stateDir string) {
	r.log = event.NewWriter(stateDir, func(err error) { r.sendNotice("the log is incomplete: " + err.Error()) })
}

// subscribe assigns the next command id to command, and passes it events and notices until unsubscribe.
func (r *recorder) subscribe(command *subscriber) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastCommandID++
	command.commandID = r.lastCommandID
	r.subscribers = append(slices.Clone(r.subscribers), command)
}

func (r *recorder) unsubscribe(command *subscriber) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribers = slices.DeleteFunc(slices.Clone(r.subscribers), func(s *subscriber) bool { return s == command })
	r.updateSharedSource()
}

// setConfined records whether command runs in the sandbox, and so can cause shared events.
func (r *recorder) setConfined(command *subscriber, isConfined bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	command.isConfined = isConfined
	r.updateSharedSource()
}

// updateSharedSource needs r.mu. While no command runs, the previous
// names are kept, because only background processes can then cause events.
func (r *recorder) updateSharedSource() {
	var names []string
	commandID := 0
	for _, command := range r.subscribers {
		if command.isConfined {
			names = append(names, command.programs)
			commandID = command.commandID
		}
	}
	if len(names) > 1 {
		commandID = 0
	}
	r.sharedSource.commandID = commandID
	if len(names) > 0 {
		slices.Sort(names)
		r.sharedSource.programs = strings.Join(slices.Compact(names), " or ")
	}
}

// getSharedState returns the source and the recipients of a shared event.
func (r *recorder) getSharedState() (eventSource, []*subscriber) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sharedSource, r.subscribers
}

// labelEvent sets the fields of e that identify its format, sandbox and command.
func (r *recorder) labelEvent(e Event, source eventSource) Event {
	e.Format = event.FormatVersion
	e.Run = r.runID
	e.Command = source.programs
	e.CommandID = source.commandID
	return e
}

func (r *recorder) recordEvent(e Event, source eventSource) Event {
	e = r.labelEvent(e, source)
	r.log.Add(e)
	if r.onEvent != nil {
		r.onEvent(e)
	}
	return e
}

// recordCallerEvent records an event of the Session's own file access or connection. No command receives it.
func (r *recorder) recordCallerEvent(e Event) Event { return r.recordEvent(e, eventSource{}) }

// recordCommandEvent records an event that command caused. No other command receives it.
func (r *recorder) recordCommandEvent(command *subscriber, e Event) {
	e = r.recordEvent(e, eventSource{command.commandID, command.programs})
	if _, subscribers := r.getSharedState(); slices.Contains(subscribers, command) {
		command.onEvent(e)
	}
}

// recordSharedEvent records an event that any process in the sandbox may have caused. Every command receives it.
func (r *recorder) recordSharedEvent(e Event) {
	source, subscribers := r.getSharedState()
	e = r.recordEvent(e, source)
	for _, command := range subscribers {
		command.onEvent(e)
	}
}

func (r *recorder) recordSandboxConnection(decision proxy.Event) {
	r.recordSharedEvent(event.FromProxy(decision))
}

func (r *recorder) recordCallerConnection(decision proxy.Event) {
	r.recordCallerEvent(event.FromProxy(decision))
}

// sendNotice sends text to the session and to every command.
func (r *recorder) sendNotice(text string) {
	_, subscribers := r.getSharedState()
	r.sendNoticeTo(text, subscribers...)
}

// sendNoticeTo sends text to the session and to commands.
func (r *recorder) sendNoticeTo(text string, commands ...*subscriber) {
	if r.onNotice != nil {
		r.onNotice(text)
	}
	for _, command := range commands {
		if command.onNotice != nil {
			command.onNotice(text)
		}
	}
}

func (r *recorder) reportError(err error) {
	if err != nil {
		r.sendNotice(err.Error())
	}
}

// newQuarantineReporter converts quarantined changes to events, and errors to notices.
func (r *recorder) newQuarantineReporter() quarantine.Reporter {
	return quarantine.Reporter{
		OnFinding: func(finding quarantine.Finding) {
			verdict := autoexec.NewVerdict(finding.ProtectedPath, finding.Reason)
			verdict.Reason = finding.Describe()
			e := event.New(Quarantine, finding.Path, verdict)
			e.Access = pathrule.AccessWrite
			r.recordSharedEvent(e)
		},
		OnError: r.reportError,
	}
}
