package launcher_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
)

// TestMain isolates the examples from the user's settings and from the checkout.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "examples")
	config := filepath.Join(dir, "config")
	// A sandbox cannot be created inside another.
	settings := fmt.Appendf(nil, `{"sandbox": {"failIfUnavailable": %t}}`, os.Getenv("SLUICE_SANDBOX") == "")
	if err := errors.Join(
		err,
		os.MkdirAll(config+"/sluice", 0o700),
		os.WriteFile(config+"/sluice/settings.json", settings, 0o600),
		os.Mkdir(dir+"/project", 0o700),
		os.Chdir(dir+"/project"),
		os.Setenv("XDG_CONFIG_HOME", config),
		os.Setenv("XDG_STATE_HOME", dir+"/state"),
	); err != nil {
		log.Fatal(err)
	}
	m.Run()
	_ = os.RemoveAll(dir)
}

func ExampleCommand() {
	cmd := launcher.Command(context.Background(), "sh", "-c", "echo hello; exit 3")
	cmd.Config.AllowHosts = []string{"api.example.test"}
	cmd.Stdout = os.Stdout
	fmt.Println(cmd.Run(), cmd.Denials())
	// Output:
	// hello
	// exit status 3 []
}

func ExampleSession() {
	session, err := launcher.Open(launcher.Config{Options: policy.Options{Deny: []string{".env"}}})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	_, err = session.ReadFile(".env")
	if denied, ok := errors.AsType[*launcher.DeniedError](err); ok {
		fmt.Println(denied.Advice())
	}
	if err := session.WriteFile("note", []byte("shared\n")); err != nil {
		log.Fatal(err)
	}
	out, err := session.Command(context.Background(), "cat", "note").Output()
	fmt.Print(string(out), err)
	// Output:
	// drop --deny .env
	// shared
	// <nil>
}

func ExampleSession_Client() {
	session, err := launcher.Open(launcher.Config{
		Options: policy.Options{AllowHosts: []string{"api.example.test"}},
		ApproveConnection: func(_ context.Context, e launcher.Event) launcher.Answer {
			fmt.Println("asked about", e.Destination)
			return launcher.No
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	_, err = session.Client().Get("https://other.example.test/")
	fmt.Println(errors.Unwrap(err))
	// Output:
	// asked about other.example.test:443
	// blocked other.example.test:443: not in allowedHosts (--allow-host)
}
