// Package replace has the system calls for replacing a file by rename without following a symlink and without
// losing the file's owner, mode, extended attributes or access control list.
package replace
