// Command stylecheck reports statements that do more than one thing. Its arguments are directories.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

func main() {
	findingCount := 0
	for _, root := range os.Args[1:] {
		count, err := checkTree(root, os.Stdout)
		if err != nil {
			fmt.Fprintln(os.Stderr, "stylecheck:", err)
			os.Exit(2)
		}
		findingCount += count
	}
	if findingCount > 0 {
		os.Exit(1)
	}
}

// checkTree prints the findings in the Go files under root, for every platform, and returns their count.
func checkTree(root string, output io.Writer) (int, error) {
	findingCount := 0
	fileSet := token.NewFileSet()
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(fileSet, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if finding := checkNode(node); finding != "" {
				fmt.Fprintf(output, "%s: %s\n", fileSet.Position(node.Pos()), finding)
				findingCount++
			}
		}
		return nil
	})
	return findingCount, err
}

// checkNode returns what is wrong with node, or "".
func checkNode(node ast.Node) string {
	switch node := node.(type) {
	case *ast.IfStmt:
		return checkHeader(node.Init)
	case *ast.SwitchStmt:
		return checkHeader(node.Init)
	case *ast.AssignStmt:
		if len(node.Rhs) > 1 {
			return "several assignments in one statement"
		}
	case *ast.BinaryExpr:
		if node.Op == token.LOR && (isConjunction(node.X) || isConjunction(node.Y)) {
			return "&& inside || without parentheses"
		}
	case *ast.IndexExpr:
		if _, isLiteral := node.X.(*ast.CompositeLit); isLiteral {
			return "a literal indexed in place"
		}
	}
	return ""
}

// checkHeader accepts a declaration, and an assignment to err or ok.
func checkHeader(statement ast.Stmt) string {
	hasOtherTarget := func(target ast.Expr) bool {
		name, isName := target.(*ast.Ident)
		return !isName || !slices.Contains([]string{"err", "ok", "_"}, name.Name)
	}
	assignment, isAssignment := statement.(*ast.AssignStmt)
	switch {
	case statement == nil:
		return ""
	case isAssignment && (assignment.Tok == token.DEFINE || !slices.ContainsFunc(assignment.Lhs, hasOtherTarget)):
		return ""
	}
	return "a side effect in an if or switch header"
}

func isConjunction(expression ast.Expr) bool {
	binary, isBinary := expression.(*ast.BinaryExpr)
	return isBinary && binary.Op == token.LAND
}
