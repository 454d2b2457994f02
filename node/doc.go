// Package node runs one member of a Shoal cluster inside any Go program.
//
//	n, err := node.Start(ctx, node.Config{Name: "a", Dir: "data/a", Listen: "127.0.0.1:7420"})
//	defer n.Close()
//	_, err = node.Init(ctx, []string{n.Addr()}, node.InitOptions{})
//
// A node starts blank, and takes no request until [Init] has made it a member
// of a new cluster, or Config.Join of one that is running. From then on its data
// directory says who it is and where it belongs.
//
// The package is wiring only, and has no global state. A node gets its network,
// journal files and wall clock from its Config, so tests can put faults in all
// three and still run the production code.
package node
