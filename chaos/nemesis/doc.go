// Package nemesis plans a random schedule of faults from a seed, and carries it
// out on a cluster. It does not know what the cluster is made of: that is the
// [Target]'s business.
//
// A schedule is a row of storms, with calm between them. The faults of one storm
// overlap, within these rules:
//
//   - [Plan] is pure: one [Config] always gives one schedule.
//   - Every fault is mended by the end of its storm.
//   - A storm's network faults all end together, so a target may mend one by
//     mending the whole network.
//   - A node suffers one of crash, restart, pause, wipe and corruption at a time,
//     and one fault at a time of each other kind that is not the network's.
//   - A storm destroys data on one node at most, and that fault is mended last.
//     No write with two synced copies may therefore be lost.
//   - Changes of members last to the end of their storm. At least two of the first
//     nodes stay, so no removal has to overrule a majority.
//   - Any fault may befall a node that joins in its storm, or that goes. A target
//     leaves out what cannot be done to a node that is not there.
package nemesis
