package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/textutil"
)

// elicitationApprover asks the user through the client. No tool argument can substitute for the user's answer.
type elicitationApprover struct{ client *mcp.ServerSession }

// approvalChoices are ordered by increasing scope.
var approvalChoices = []struct {
	label  string
	answer launcher.Answer
}{
	{"no", launcher.No},
	{"once", launcher.Once},
	{"for this session", launcher.ForSession},
	{"always", launcher.Always},
}

const approvalSchemaFormat = `{"type": "object", "required": ["allow"], ` +
	`"properties": {"allow": {"type": "string", "title": "Allow", "enum": %s}}}`

// askUser offers the choices up to widest. Any other reply, and any error, is launcher.No.
func (a elicitationApprover) askUser(ctx context.Context, question string, widest launcher.Answer) launcher.Answer {
	var labels []string
	for _, choice := range approvalChoices {
		labels = append(labels, choice.label)
		if choice.answer == widest {
			break
		}
	}
	encodedLabels, _ := json.Marshal(labels)
	reply, err := a.client.Elicit(ctx, &mcp.ElicitParams{
		Message:         textutil.Printable(question),
		RequestedSchema: json.RawMessage(fmt.Sprintf(approvalSchemaFormat, encodedLabels)),
	})
	if err != nil || reply.Action != "accept" {
		return launcher.No
	}
	label, _ := reply.Content["allow"].(string)
	index := slices.Index(labels, label)
	if index < 0 {
		return launcher.No
	}
	return approvalChoices[index].answer
}

func (a elicitationApprover) approveConnection(ctx context.Context, e launcher.Event) launcher.Answer {
	question := fmt.Sprintf("Let the sandbox connect to %s? It is denied: %s", e.Destination, e.Why())
	return a.askUser(ctx, question, launcher.Always)
}

func (a elicitationApprover) approveBypass(ctx context.Context, args []string) launcher.Answer {
	question := "Run this outside the sandbox, with all your access? " +
		"For this session turns the sandbox off for every later call too. " + args[len(args)-1]
	return a.askUser(ctx, question, launcher.ForSession)
}
