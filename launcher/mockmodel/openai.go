package mockmodel

import (
	"encoding/json"
	"net/http"
)

func parseResponses(body []byte) (parsed conversation, _ error) {
	var request struct {
		Tools []struct{ Name string }
		Input []struct {
			Type   string
			Output content
		}
	}
	err := json.Unmarshal(body, &request)
	for _, tool := range request.Tools {
		parsed.tools = append(parsed.tools, tool.Name)
	}
	for _, item := range request.Input {
		if item.Type == "function_call_output" {
			parsed.results = append(parsed.results, string(item.Output))
		}
	}
	return parsed, err
}

func writeResponses(w http.ResponseWriter, answer turn) {
	item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":` + quote(FinalMessage) + `}]}`
	if answer.tool != "" {
		item = `{"type":"function_call","call_id":` + quote(answer.id) + `,"name":` + quote(answer.tool) +
			`,"arguments":` + quote(string(answer.arguments)) + `}`
	}
	send := func(name, members string) { writeEvent(w, name, `{"type":"`+name+`",`+members+`}`) }
	response := `"response":{"id":` + quote("response_"+answer.id) + `}`
	send("response.created", response)
	send("response.output_item.done", `"item":`+item)
	send("response.completed", response)
}

func parseChat(body []byte) (parsed conversation, _ error) {
	var request struct {
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role    string
			Content content
		}
	}
	err := json.Unmarshal(body, &request)
	for _, tool := range request.Tools {
		parsed.tools = append(parsed.tools, tool.Function.Name)
	}
	for _, message := range request.Messages {
		if message.Role == "tool" {
			parsed.results = append(parsed.results, string(message.Content))
		}
	}
	return parsed, err
}

func writeChat(w http.ResponseWriter, answer turn) {
	delta := `"content":` + quote(FinalMessage)
	finishReason := "stop"
	if answer.tool != "" {
		delta = `"tool_calls":[{"index":0,"id":` + quote(answer.id) + `,"type":"function","function":{"name":` +
			quote(answer.tool) + `,"arguments":` + quote(string(answer.arguments)) + `}}]`
		finishReason = "tool_calls"
	}
	send := func(choice string) {
		writeEvent(w, "", `{"id":`+quote("chat_"+answer.id)+`,"object":"chat.completion.chunk","created":1,`+
			`"model":"mock","choices":[{"index":0,`+choice+`}]}`)
	}
	send(`"delta":{"role":"assistant",` + delta + `}`)
	send(`"delta":{},"finish_reason":"` + finishReason + `"`)
	writeEvent(w, "", "[DONE]")
}
