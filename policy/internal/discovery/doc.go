// Package discovery adds the grants that a command gets without a rule of the user's: the system's directories and
// devices, the programs on PATH, the caches and redacted configuration files of developer tools, and the ssh agent.
//
// It starts no process and creates no file. It never narrows or replaces a grant of the user's, and it follows no
// symlink that a sandboxed command could have created.
//
// To support another developer tool, add an entry to the table in tool_table.go.
package discovery
