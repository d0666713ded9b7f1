package mockmodel

import (
	"encoding/json"
	"net/http"
)

func parseGemini(body []byte) (parsed conversation, _ error) {
	var request struct {
		Tools    []struct{ FunctionDeclarations []struct{ Name string } }
		Contents []struct {
			Parts []struct {
				FunctionResponse *struct {
					Response struct{ Output, Error content }
				}
			}
		}
	}
	err := json.Unmarshal(body, &request)
	for _, tool := range request.Tools {
		for _, function := range tool.FunctionDeclarations {
			parsed.tools = append(parsed.tools, function.Name)
		}
	}
	for _, message := range request.Contents {
		for _, part := range message.Parts {
			if result := part.FunctionResponse; result != nil {
				parsed.results = append(parsed.results, string(result.Response.Output+result.Response.Error))
			}
		}
	}
	return parsed, err
}

func writeGemini(w http.ResponseWriter, answer turn) {
	part := `"text":` + quote(FinalMessage)
	if answer.tool != "" {
		part = `"functionCall":{"name":` + quote(answer.tool) + `,"args":` + string(answer.arguments) + `}`
	}
	writeEvent(w, "", `{"candidates":[{"index":0,"finishReason":"STOP","content":{"role":"model","parts":[{`+part+
		`}]}}],"usageMetadata":{"promptTokenCount":1,"candidatesTokenCount":1,"totalTokenCount":2}}`)
}
