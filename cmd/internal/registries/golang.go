package registries

import (
	"context"
	"strings"
)

func listGoURLs(ctx context.Context, q *query) ([]string, error) {
	output, _, err := q.run(ctx, "env", "GOPROXY", "GOSUMDB")
	return parseGoURLs(output), err
}

// parseGoURLs parses a line with GOPROXY and a line with GOSUMDB, which has the form NAME[+KEY] [URL].
func parseGoURLs(output string) []string {
	proxies, database, _ := strings.Cut(output, "\n")
	locations := strings.FieldsFunc(proxies, func(c rune) bool { return c == ',' || c == '|' || c == ' ' })
	if fields := strings.Fields(database); len(fields) > 1 {
		locations = append(locations, fields[1])
	} else if len(fields) == 1 {
		name, _, _ := strings.Cut(fields[0], "+")
		locations = append(locations, name)
	}
	var urls []string
	for _, location := range locations {
		switch {
		case location == "off" || location == "direct":
		case strings.Contains(location, "://"):
			urls = append(urls, location)
		default:
			urls = append(urls, "https://"+location)
		}
	}
	return urls
}
