// The layer that most models share: RMSNorm and attention, then RMSNorm and a feed-forward, each added to the
// residual stream. An architecture of this kind only says how its blocks differ.
#pragma once

#include "model/layers/attention.h"
#include "model/layers/feed_forward.h"
#include "model/layers/rope.h"
#include "model/loading/loader.h"

typedef struct {
    wf_norm attn_norm, ffn_norm;
    wf_attention attention;
    wf_feed_forward feed_forward;
    // In a recurrent layer, what stands in place of attention: x += its output. Otherwise NULL.
    void (*recur_add)(wf_pass *p, wf_input in, const void *block);
    const void *recurrent_block;
} wf_decoder_layer;

// Adjusts the layer's attention, which is described but not yet loaded, and loads its feed-forward.
typedef void wf_decoder_blocks_fn(wf_loader *ld, wf_decoder_layer *l);

// `ffn_norm` names the tensor of the norm before the feed-forward.
void wf_load_decoder(wf_loader *ld, wf_pairing pairing, const char *ffn_norm,
                     wf_decoder_blocks_fn *load_blocks);
// One of its layers. A recurrent one has its block already.
void wf_load_decoder_layer(wf_loader *ld, wf_decoder_layer *l, const wf_rope *rope, const char *ffn_norm,
                           wf_decoder_blocks_fn *load_blocks);
void wf_decoder_forward(wf_pass *p, const wf_network *net);
