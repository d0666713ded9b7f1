// Package launcher runs commands with only the files and hosts that their policy grants.
//
//	cmd := launcher.Command(ctx, "make", "test")
//	cmd.Config.AllowHosts = []string{"proxy.example.test"}
//	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
//	err := cmd.Run()
//
// [Command] gives one command its own sandbox. [Open] returns a [Session], whose commands share one.
//
// No set-up is needed beyond importing the package. The sandbox's init process is the calling
// program, executed again; a package initializer takes control of it before main runs.
//
// A command either starts fully confined or does not start. The sandbox does not protect against
// kernel vulnerabilities, and does not restrict the data that a command sends to an allowed host.
// Linux 5.12 or later is needed, with unprivileged user namespaces; or macOS.
package launcher
