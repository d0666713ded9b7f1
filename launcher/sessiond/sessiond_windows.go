package sessiond

import (
	"io"
	"os"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/hostenv"
)

// Windows has no sandbox, and so no session.

func List(*hostenv.Host) []Status              { return []Status{} }
func ListWithFirewalls(*hostenv.Host) []Status { return []Status{} }
func SendRequest(*hostenv.Host, string, Op, func(string)) (io.Closer, error) {
	return nil, ErrNoSession
}
func Start(Spec, []string) error                    { return launcher.Supported() }
func Serve(io.Reader, io.Writer, NewReporter) error { return launcher.Supported() }

func Run(Spec, []string, Command, map[int]*os.File, launcher.Config) (Outcome, error) {
	return Outcome{}, launcher.Supported()
}
