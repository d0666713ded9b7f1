package registries

import (
	"context"
	"errors"
	"os"
)

// mavenProject has a parent that does not exist, so that Maven lists the repositories in which it would look.
const mavenProject = `<project><modelVersion>4.0.0</modelVersion><artifactId>query</artifactId><parent>
<groupId>sluice</groupId><artifactId>absent</artifactId><version>1</version><relativePath/></parent></project>`

func listMavenURLs(ctx context.Context, q *query) ([]string, error) {
	directory, err := q.host.createTempDirectory(map[string]string{"pom.xml": mavenProject})
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	q.directory = directory
	output, _, err := q.run(ctx, "validate", "--batch-mode", "--offline", "-X", "-Dmaven.repo.local="+directory)
	urls := findValues(`\((https?://\S+), default, [a-z+]+\)`, output)
	if len(urls) == 0 {
		return nil, errors.Join(errors.New("no repository is in Maven's output"), err)
	}
	return urls, nil
}
