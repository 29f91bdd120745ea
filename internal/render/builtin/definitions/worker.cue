// A Deployment that serves no port.
