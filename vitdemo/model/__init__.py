"""The networks, their configs and what makes them fast. Start with vit.py, which is a whole ViT in one file."""
