package main

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/cmd/internal/version"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

type server struct {
	options policy.Options
	jobs    jobTable
	// lifetime is cancelled when the server stops, which ends all calls and background jobs.
	lifetime context.Context

	mu      sync.Mutex
	session *launcher.Session
	// approver is set with session, if the client can ask the user.
	approver *elicitationApprover
}

// serveMCP serves one client until input ends or ctx is cancelled.
func serveMCP(ctx context.Context, options policy.Options, input io.Reader, output io.WriteCloser) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{options: options, lifetime: ctx}
	sdk := mcp.NewServer(&mcp.Implementation{Name: "sluice", Version: version.String()}, &mcp.ServerOptions{
		Instructions: "These tools share one sandbox. " +
			"A refusal gives the rule and the fix, which only the user can apply.",
		SupportedProtocolVersions: supportedProtocols,
	})
	sdk.AddReceivingMiddleware(downgradeBatchProtocol)
	s.registerTools(sdk)
	err := sdk.Run(ctx, newTransport(input, output, cancel))
	if ctx.Err() != nil {
		err = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		err = errors.Join(err, s.session.Close())
	}
	return err
}

func (s *server) registerTools(sdk *mcp.Server) {
	const shellDescription = "Run shell text in the sandbox, or read or end a background job. " +
		"Servers that one call starts answer later calls on localhost."
	addTool(sdk, s, newTool("shell", shellDescription), s.runShell)
	addTool(sdk, s, newReadOnlyTool("read_file", "Read a text file, or list a directory."), readFile)
	addTool(sdk, s, newTool("write_file", "Create or replace a file, with its directories."), writeFile)
	addTool(sdk, s, newTool("edit_file", "Replace text in a file."), editFile)
	addTool(sdk, s, newReadOnlyTool("grep", "Search file contents with ripgrep."), searchContents)
	addTool(sdk, s, newReadOnlyTool("glob", "List the files that match a pattern."), listMatchingFiles)
	addTool(sdk, s, newReadOnlyTool("fetch", "Get a web page."), fetchURL)
	addTool(sdk, s, newReadOnlyTool("policy", "Show what the sandbox allows, or check one path or host."), showPolicy)
	addTool(sdk, s, newReadOnlyTool("diff", "Show what earlier commands and edits changed in the project."), showDiff)
	addTool(sdk, s, newTool("undo", "Restore what earlier commands or edits changed, if the user approves."), s.undoRuns)
}

func newTool(name, description string) *mcp.Tool {
	return &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{}}
}

func newReadOnlyTool(name, description string) *mcp.Tool {
	tool := newTool(name, description)
	tool.Annotations.ReadOnlyHint = true
	return tool
}

type toolHandler[In any] func(context.Context, *launcher.Session, In) (result, error)

func addTool[In any](sdk *mcp.Server, s *server, tool *mcp.Tool, handler toolHandler[In]) {
	handleCall := func(ctx context.Context, request *mcp.CallToolRequest, in In) (*mcp.CallToolResult, result, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		unregister := context.AfterFunc(s.lifetime, cancel)
		defer unregister()
		stopProgress := startProgress(ctx, request)
		defer stopProgress()
		var r result
		session, err := s.openSession(request.Session)
		if err == nil {
			r, err = handler(ctx, session, in)
		}
		if deniedErr, ok := errors.AsType[*launcher.DeniedError](err); ok {
			r.addDenials(deniedErr.Event)
		} else if hintErr, ok := errors.AsType[*textutil.HintError](err); ok {
			r.Error = err.Error() + "\nhint for the user: " + hintErr.Hint
		} else if err != nil {
			r.Error = err.Error()
		}
		r.Output = strings.ToValidUTF8(r.Output, "\ufffd")
		failed := err != nil || (r.ExitCode != nil && *r.ExitCode != 0)
		return &mcp.CallToolResult{IsError: failed, Content: []mcp.Content{&mcp.TextContent{Text: r.formatText()}}}, r, nil
	}
	mcp.AddTool(sdk, tool, handleCall)
}

// openSession opens the sandbox at the first call, when the client has declared whether it supports elicitation.
func (s *server) openSession(client *mcp.ServerSession) (*launcher.Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		return s.session, nil
	}
	config := launcher.Config{Name: "mcp", Options: s.options, OnNotice: report.PrintNotice}
	params := client.InitializeParams()
	if params != nil && params.Capabilities != nil && params.Capabilities.Elicitation != nil {
		s.approver = &elicitationApprover{client: client}
		config.ApproveConnection = s.approver.approveConnection
		config.ApproveBypass = s.approver.approveBypass
	}
	var err error
	s.session, err = launcher.Open(config)
	return s.session, err
}
