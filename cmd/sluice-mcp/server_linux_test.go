package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/cmd/internal/clitest"
	"github.com/sluice/sluice/cmd/internal/version"
	"github.com/sluice/sluice/policy"
)

// testClient is an MCP client of a server that runs in this process.
type testClient struct {
	t       *testing.T
	session *mcp.ClientSession
}

// startServer connects a client. If answer is not nil, the client supports elicitation and replies with its result.
func startServer(t *testing.T, options policy.Options, answer func() string) testClient {
	t.Helper()
	var clientOptions mcp.ClientOptions
	if answer != nil {
		clientOptions.ElicitationHandler = func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"allow": answer()}}, nil
		}
	}
	return connectClient(t, options, clientOptions)
}

func connectClient(t *testing.T, options policy.Options, clientOptions mcp.ClientOptions) testClient {
	t.Helper()
	serverInput, clientOutput := io.Pipe()
	clientInput, serverOutput := io.Pipe()
	serveErr := make(chan error, 1)
	go func() { serveErr <- serveMCP(context.Background(), options, serverInput, serverOutput) }()
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &clientOptions)
	session, err := client.Connect(t.Context(), &mcp.IOTransport{Reader: clientInput, Writer: clientOutput}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		session.Close()
		if err := <-serveErr; err != nil {
			t.Errorf("serveMCP: %v, expected nil", err)
		}
	})
	return testClient{t: t, session: session}
}

func (c testClient) callTool(name, arguments string, expectError bool, expected []string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	reply, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		c.t.Errorf("%s %s: %v, expected a result", name, arguments, err)
		return
	}
	text := reply.Content[0].(*mcp.TextContent).Text
	if reply.IsError != expectError {
		c.t.Errorf("%s %s: isError is %t, expected %t; text:\n%s", name, arguments, reply.IsError, expectError, text)
	}
	clitest.ExpectContains(c.t, text, expected...)
}

func (c testClient) expectSuccess(name, arguments string, expected ...string) {
	c.t.Helper()
	c.callTool(name, arguments, false, expected)
}

func (c testClient) expectError(name, arguments string, expected ...string) {
	c.t.Helper()
	c.callTool(name, arguments, true, expected)
}

func TestServerReportsVersion(t *testing.T) {
	client := startServer(t, policy.Options{}, nil)
	clitest.ExpectContains(t, client.session.InitializeResult().ServerInfo.Version, version.Number)
}

func TestRunRejectsInvalidOptions(t *testing.T) {
	for _, args := range [][]string{nil, {"not base64"}, {"AAAA"}} {
		clitest.ExpectContains(t, fmt.Sprint(run(args)), "start this program with sluice mcp")
	}
}

func TestFileTools(t *testing.T) {
	clitest.CreateProject(t)
	clitest.WriteFile(t, "secret", "content")
	clitest.WriteFile(t, "binary", "\x00")
	client := startServer(t, policy.Options{Deny: []string{"secret"}}, nil)
	client.expectSuccess("write_file", `{"path": "src/a.txt", "content": "one\ntwo\nthree\n"}`, "wrote 14 bytes")
	client.expectSuccess("edit_file", `{"path": "src/a.txt", "old": "two", "new": "2"}`, "replacements: 1")
	client.expectSuccess("read_file", `{"path": "src/a.txt", "offset": 2, "limit": 1}`, "2\n", "from line 3")
	client.expectSuccess("read_file", `{"path": "."}`, "src/\n")
	client.expectSuccess("grep", `{"pattern": "THREE", "ignoreCase": true}`, "./src/a.txt:3:three")
	client.expectSuccess("grep", `{"pattern": "content"}`, "no matches")
	client.expectSuccess("glob", `{"pattern": "**/*.txt"}`, "./src/a.txt")
	client.expectError("grep", `{"pattern": "("}`, "exit status 2")
	client.expectError("read_file", `{"path": "binary"}`, "binary file")
	client.expectError("read_file", `{"path": "secret"}`, "blocked reading")
	client.expectError("write_file", `{"path": "secret", "content": ""}`, "blocked")
}

func TestPolicyToolPrintsSharedReport(t *testing.T) {
	_, project := clitest.CreateProject(t)
	t.Setenv("SERVICE_TOKEN", "secret-value")
	client := startServer(t, policy.Options{Secrets: []string{"SERVICE_TOKEN=api.test"}}, nil)
	client.expectSuccess("policy", `{}`, "Policy in "+project, "Credentials that can be used", "SERVICE_TOKEN")
	client.expectSuccess("policy", `{"read": "/etc/hosts", "write": "/etc/hosts"}`, "allowed: read", "blocked writing")
	client.expectSuccess("policy", `{"connect": "127.0.0.1:5432"}`, "blocked 127.0.0.1:5432")
}

func TestShellTool(t *testing.T) {
	clitest.CreateProject(t)
	client := startServer(t, policy.Options{}, nil)
	client.expectSuccess("shell", `{"command": "echo hello"}`, "hello")
	client.expectError("shell", `{"command": "exit 3"}`, "exit status 3")
	client.expectError("shell", `{}`, "either command or job")
	client.expectError("shell", `{"command": "true", "outsideSandbox": true}`)
	client.expectSuccess("shell", `{"command": "echo done", "background": true}`, "job 1")
	client.expectSuccess("shell", `{"job": 1, "timeout": 50}`, "done")
	client.expectError("shell", `{"job": 1}`, "there is no job 1")
}

func TestJobsAreAccessibleDuringBypassPrompt(t *testing.T) {
	clitest.CreateProject(t)
	var client testClient
	promptCount := 0
	client = startServer(t, policy.Options{}, func() string {
		promptCount++
		client.expectSuccess("shell", `{"job": 1}`, "still running as job 1")
		client.expectError("shell", `{"job": 1, "kill": true}`)
		return "once"
	})
	client.expectSuccess("shell", `{"command": "sleep 600", "background": true}`, "job 1")
	client.expectSuccess("shell", `{"command": "true", "background": true, "outsideSandbox": true}`, "job 2")
	if promptCount != 1 {
		t.Errorf("%d prompts, expected 1", promptCount)
	}
}

func TestFetchRequiresApproval(t *testing.T) {
	clitest.CreateProject(t)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "page", strings.Repeat(".", maxOutput))
	}))
	defer origin.Close()
	arguments := `{"url": "` + origin.URL + `"}`
	startServer(t, policy.Options{}, func() string { return "no" }).expectError("fetch", arguments, "blocked")
	approved := startServer(t, policy.Options{}, func() string { return "once" })
	approved.expectSuccess("fetch", arguments, "page", "more follows, from offset 65536")
}

func TestStartingJobsCountAgainstLimit(t *testing.T) {
	table := jobTable{startingCount: maxJobs - 1}
	_, err := table.add(func() (*job, error) {
		_, nestedErr := table.add(func() (*job, error) { return new(job), nil })
		return nil, nestedErr
	})
	clitest.ExpectContains(t, fmt.Sprint(err), "64 jobs already")
	if err := table.reserveSlot(); err != nil {
		t.Errorf("reserveSlot: %v, expected the failed start to have released its slot", err)
	}
}

func TestOutputBufferKeepsHeadAndTail(t *testing.T) {
	var buffer outputBuffer
	fmt.Fprint(&buffer, "head", strings.Repeat(".", maxOutput), "tail")
	clitest.ExpectContains(t, buffer.drain(), "head.", "[8 bytes left out]", ".tail")
	if actual := buffer.drain(); actual != "" {
		t.Errorf("the second drain returned %d bytes, expected 0", len(actual))
	}
}

func TestMalformedLineGetsErrorReply(t *testing.T) {
	reader, writer := io.Pipe()
	newTransport(strings.NewReader("{invalid\n"), writer, func() { writer.Close() })
	reply, _ := io.ReadAll(reader)
	clitest.ExpectContains(t, string(reply), `"code":-32700`)
}

func TestFinishedJobsDoNotCountAgainstLimit(t *testing.T) {
	finished := &job{done: make(chan struct{})}
	close(finished.done)
	var table jobTable
	for range 2 * maxFinishedJobs {
		if _, err := table.add(func() (*job, error) { return finished, nil }); err != nil {
			t.Fatalf("add: %v, expected no error", err)
		}
	}
	if len(table.byID) != maxFinishedJobs+1 || table.byID[1] != nil {
		t.Errorf("%d jobs are kept, expected the latest %d", len(table.byID), maxFinishedJobs+1)
	}
}

func TestOutputWithNULIsKept(t *testing.T) {
	clitest.CreateProject(t)
	client := startServer(t, policy.Options{}, nil)
	client.expectSuccess("shell", `{"command": "seq 1000; printf 'a\\0b\\377'; echo end"}`, "1000\na␀b\ufffdend")
}

func TestFailedCommandNamesPathInItsErrors(t *testing.T) {
	home, _ := clitest.CreateProject(t)
	clitest.WriteFile(t, home+"/data", "")
	clitest.WriteFile(t, "script", "cat ~/data")
	client := startServer(t, policy.Options{}, nil)
	client.expectError("shell", `{"command": "sh script"}`, "blocked reading "+home+"/data", "--ro")
}

func TestBatchProtocolIsNotOffered(t *testing.T) {
	for requested, expected := range map[string]string{batchProtocol: oldestProtocol, "2025-06-18": "2025-06-18"} {
		serverInput, clientOutput := io.Pipe()
		clientInput, serverOutput := io.Pipe()
		go func() { _ = serveMCP(t.Context(), policy.Options{}, serverInput, serverOutput) }()
		fmt.Fprintf(clientOutput, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":%q}}`+"\n",
			requested)
		reply, _ := bufio.NewReader(clientInput).ReadString('\n')
		clitest.ExpectContains(t, reply, `"protocolVersion":"`+expected+`"`)
		clientOutput.Close()
	}
}

func TestLongCommandReportsProgress(t *testing.T) {
	clitest.CreateProject(t)
	// The command ends only after a notification has arrived.
	client := connectClient(t, policy.Options{}, mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
			clitest.WriteFile(t, "notified", request.Params.Message)
		},
	})
	params := &mcp.CallToolParams{
		Name:      "shell",
		Arguments: shellInput{Command: "until grep running notified; do sleep 0.05; done", Timeout: 60},
	}
	params.SetProgressToken("token")
	if reply, err := client.session.CallTool(t.Context(), params); err != nil || reply.IsError {
		t.Errorf("got %+v, %v; expected success", reply, err)
	}
}

func TestDiffAndUndoTools(t *testing.T) {
	clitest.CreateProject(t)
	clitest.WriteFile(t, "notes", "first\n")
	clitest.WriteFile(t, "secret", "old-value\n")
	answers := make(chan string, 2)
	answers <- "no"
	answers <- "once"
	client := startServer(t, policy.Options{Deny: []string{"secret"}}, func() string { return <-answers })
	client.expectError("diff", `{}`, "no run has changed a file")
	client.expectSuccess("edit_file", `{"path": "notes", "old": "first", "new": "second"}`)
	client.expectSuccess("diff", `{}`, "file edit", "-first\n+second\n")
	client.expectSuccess("shell", `{"command": "rm notes"}`, "sluice undo 2")
	client.expectError("undo", `{}`, "has not approved")
	client.expectError("read_file", `{"path": "notes"}`)
	client.expectSuccess("undo", `{"runs": "1..2", "paths": ["notes"]}`, "Undid run 1..2")
	client.expectSuccess("read_file", `{"path": "notes"}`, "first")

	// A change on the host during a run belongs to that run.
	client.expectSuccess("shell", `{"command": "until [ -e done ]; do sleep 0.01; done", "background": true}`)
	clitest.WriteFile(t, "secret", "new-value\n")
	clitest.WriteFile(t, "done", "visible\n")
	client.expectSuccess("shell", `{"job": 1, "timeout": 50}`)
	client.expectSuccess("diff", `{}`, "+visible")
	reply, err := client.session.CallTool(t.Context(), &mcp.CallToolParams{Name: "diff"})
	if err != nil || strings.Contains(reply.Content[0].(*mcp.TextContent).Text, "value") {
		t.Errorf("diff = %v (%v), expected nothing of the denied file", reply.Content[0], err)
	}
}

func TestUndoToolNeedsElicitation(t *testing.T) {
	clitest.CreateProject(t)
	client := startServer(t, policy.Options{}, nil)
	client.expectSuccess("write_file", `{"path": "notes", "content": "kept"}`)
	client.expectError("undo", `{}`, "has not approved", "hint for the user: sluice undo")
	client.expectSuccess("read_file", `{"path": "notes"}`, "kept")
}
