package namespaces

import (
	"syscall"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/jobcontrol"
)

// terminateProcesses ends every process of the sandbox after grace, and reports those that it signaled.
func (b *Backend) terminateProcesses(grace ipc.Grace) {
	for _, j := range b.listJobs() {
		if !j.spec.Foreground || !b.config.SingleCommand {
			continue
		}
		if j.terminal != nil {
			j.terminal.Reclaim()
		}
		// These signals shorten the grace period instead of killing this process, so that clean-up still happens.
		forwarder := jobcontrol.Subscribe([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP})
		defer forwarder.Stop()
		forwarder.Start(func(syscall.Signal) {
			_ = b.init.conn.Send(ipc.Request{CancelGrace: true}) // init may have exited
		})
	}
	b.init.isClosing.Store(true)
	response, err := b.init.roundTrip(ipc.Request{Close: &grace})
	if err != nil {
		// Init is exiting. It can be reaped only after every other process of its namespace has died.
		b.init.kill()
		<-b.init.exited
	}
	b.config.OnTerminated(response.Terminated)
}
