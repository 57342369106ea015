package pluginhost

// Start lets tests host a program that needs no child process.
var Start = start
