// Command model serves the mock model for the duration of a command, and then prints what the agent returned to it.
//
//	model CALLS_FILE COMMAND...
//
// Each line of CALLS_FILE is text for the shell tool, or a mockmodel.Call in JSON. The result of call N is written to
// the file result.N beside CALLS_FILE.
// The command gets the server's address in MODEL_URL and, if certificate.pem and key.pem are there too, in
// MODEL_HTTPS_URL. The file headers gets the headers of each request.
package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/launcher/mockmodel"
)

func main() {
	if err := serveDuringCommand(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func serveDuringCommand(callsPath string, args []string) error {
	text, err := os.ReadFile(callsPath)
	if err != nil {
		return err
	}
	var calls []mockmodel.Call
	for line := range strings.Lines(string(text)) {
		call := mockmodel.Call{Command: strings.TrimSpace(line)}
		if strings.HasPrefix(line, `{"`) {
			if err := json.Unmarshal([]byte(line), &call); err != nil {
				return err
			}
		}
		calls = append(calls, call)
	}
	directory := filepath.Dir(callsPath)
	headers, err := os.Create(filepath.Join(directory, "headers"))
	if err != nil {
		return err
	}
	server := mockmodel.New(calls...)
	handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprintln(headers, request.Header)
		server.ServeHTTP(w, request)
	})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "MODEL_URL="+httptest.NewServer(handler).URL)
	certificate, err := tls.LoadX509KeyPair(
		filepath.Join(directory, "certificate.pem"),
		filepath.Join(directory, "key.pem"),
	)
	if err == nil {
		secureServer := httptest.NewUnstartedServer(handler)
		secureServer.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
		secureServer.StartTLS()
		cmd.Env = append(cmd.Env, "MODEL_HTTPS_URL="+strings.Replace(secureServer.URL, "127.0.0.1", "localhost", 1))
	}
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	runErr := cmd.Run()
	for index, result := range server.Results() {
		fmt.Printf("result %d: %s\n", index+1, result)
		path := filepath.Join(directory, fmt.Sprint("result.", index+1))
		if err := os.WriteFile(path, []byte(result), 0o644); err != nil {
			return err
		}
	}
	return runErr
}
