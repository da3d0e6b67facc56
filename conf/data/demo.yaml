# Generated text and simulated raters. Needs no network.
name: demo
