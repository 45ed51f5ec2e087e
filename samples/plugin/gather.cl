kernel void gather(global const float4* boxes, global const int* kept, global float4* best) {
    int i = get_global_id(0);
    best[i] = kept[i] >= 0 ? boxes[kept[i]] : (float4)(0.0f);
}
