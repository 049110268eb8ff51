//go:build upgrade

package upgrade

import "testing"

func TestUpgrade(t *testing.T) {
	released := release(t)
	for name, halves := range map[string][]func(*cluster){
		"the controller first": {(*cluster).upgradeControllers, (*cluster).upgradeActuatorsAndAgents},
		"the actuators first":  {(*cluster).upgradeActuatorsAndAgents, (*cluster).upgradeControllers},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, released)
			c.addPools()
			c.addSets()
			for round, upgrade := range halves {
				// Each half finds work that its released self has left undone.
				finishCreates := c.beginCreates(round)
				finishUpdate := c.awaitMidUpdate()
				before := c.records()

				upgrade(c)
				c.awaitPasses(round)
				finishCreates()
				finishUpdate()
				c.compare(before)
			}
			c.finishRoll()
			c.finishPools()
			c.checkNothingWasMadeTwice()
			c.deleteEverything()
		})
	}
}
