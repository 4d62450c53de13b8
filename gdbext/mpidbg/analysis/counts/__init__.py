"""What messages and collectives are both compared with: sketches and type signatures."""
